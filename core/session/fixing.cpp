#include "core/session/fixing.hpp"

#include "core/plan/spelling/recipe_options.hpp"
#include "core/view/plan/fix_wording.hpp"

#include <optional>

namespace shardscope {

Choices with_fix(const Snapshot& state, const Fix& fix)
{
    const bool unticks = fix.option() == "skip" && !changes_model(state.settings);
    Recipe recipe = unticks ? Recipe{.marks = state.selection->marks()} : state.settings;
    for (const Remedy& remedy : fix.remedies) {
        apply_option(recipe, remedy.option, remedy.value);
    }
    if (unticks) {
        return {Selection::from_marks(state.maker.opened->outline, recipe.marks).skipped(), state.settings};
    }
    return {state.selection->skipped(), recipe};
}

JobForm with_fix(JobForm form, const Fix& fix)
{
    const std::string& value = fix.remedies.front().value;
    if (fix.option() == "overwrite") {
        form.overwrite = true;
    } else if (fix.option() == "to") {
        form.format = value;
    } else if (fix.option() == "config" && !form.layout.empty()) {
        form.config = value;
    } else if (fix.option() == "skip") {
        for (const Remedy& remedy : fix.remedies) {
            form.left_out.push_back(remedy.value);
        }
    } else {
        Recipe recipe = with_reshard_fields({}, form.fields.value());
        for (const Remedy& remedy : fix.remedies) {
            apply_option(recipe, remedy.option, remedy.value);
        }
        form.fields = reshard_fields(recipe);
    }
    return form;
}

OrderAttempt attempt_order(Face face, const std::function<JobOrder()>& make)
{
    OrderAttempt attempt;
    std::optional<Error> fault;
    try {
        attempt.order = make();
        fault = attempt.order.refusal;
    } catch (const Error& error) {
        fault = error;
    }
    if (fault) {
        attempt.fault = worded_beside_fixes(fault->message(), face);
        attempt.fixes = fixes_for(fault->message());
    }
    return attempt;
}

} // namespace shardscope
