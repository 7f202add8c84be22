#include "core/session/intent.hpp"

#include "core/model/fail.hpp"
#include "core/session/intents/draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace shardscope {
namespace {

constexpr auto all_intents = std::to_array<Intent>({
    {"export", "Export a model", "Export", "Write the weights, without training state, for a framework to load.",
     ask_export},
    {"resume", "Resume on another cluster", "Reshard", "Write the whole training state for another number of ranks.",
     ask_resume},
    {"keep", "Keep part", "Write", "Write a smaller checkpoint with only the parts that you tick.", ask_keep},
    {"merge", "Merge an adapter", "Merge", "Add a LoRA adapter into the weights of this model.", ask_merge},
    {"average", "Average steps", "Average", "Write a model whose weights are the mean of several checkpoints.",
     ask_average},
});

} // namespace

std::span<const Intent> intents()
{
    return all_intents;
}

const FormField* IntentForm::field_for(std::string_view option) const
{
    const auto found = std::ranges::find_if(fields, [&](const FormField& field) {
        return field.name == option || (option == "mesh" && field.name.starts_with("mesh_"));
    });
    return found == fields.end() ? nullptr : &*found;
}

IntentForm intent_form(const Snapshot& state, const IntentRequest& request)
{
    const auto* const intent =
        std::ranges::find_if(all_intents, [&](const Intent& any) { return request.intent == any.name; });
    if (intent == all_intents.end()) {
        fail(ErrorKind::Usage, "there is no job '{}'", request.intent);
    }
    IntentDraft draft(state, request);
    draft.form.intent = intent;
    intent->ask(draft);
    return std::move(draft.form);
}

OrderAttempt order_intent(const Snapshot& state, const IntentForm& form)
{
    return attempt_order(state.maker.face, [&] {
        if (!form.obstacle.empty() || !form.lack.empty()) {
            throw Error(form.obstacle.empty() ? form.lack : Message(form.obstacle), ErrorKind::Usage);
        }
        JobOrder order = order_recipe(state, form.job, form.recipe);
        order.own_verb = form.intent->verb;
        return order;
    });
}

IntentRequest with_fix(IntentRequest request, const IntentForm& form, const Fix& fix)
{
    const std::string& value = fix.remedies.front().value;
    const FormField* const field = form.field_for(fix.option());
    if (field != nullptr &&
        (field->kind != FormField::Kind::Choice || std::ranges::count(field->choices, value, &FormChoice::value) > 0)) {
        request.values[field->name] = value;
        return request;
    }
    const auto known = std::ranges::find(request.fixes, fix.remedies, &Fix::remedies);
    request.values.erase(fmt::format("fix_{}", known - request.fixes.begin()));
    if (known == request.fixes.end()) {
        request.fixes.push_back(fix);
        if (fix.remedies.size() > 1) {
            request.fixes.back().label =
                fmt::format("{}, and {} more", fix_of(fix.remedies.front()).label, fix.remedies.size() - 1);
        }
    }
    return request;
}

Recipe settings_to_edit(const Snapshot& state, const IntentForm& form)
{
    Recipe settings = form.recipe;
    settings.marks = state.settings.marks;
    return settings;
}

} // namespace shardscope
