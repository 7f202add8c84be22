#include "gui/web/offers.hpp"

#include "core/model/fail.hpp"
#include "core/plan/spelling/recipe_json.hpp"
#include "core/view/job_text.hpp"
#include "gui/web/render/plan_panels.hpp"
#include "gui/web/routes/table.hpp"

#include <vector>

namespace shardscope::web {

Fix offered_fix(const Call& call, const OrderAttempt& attempt)
{
    std::vector<Fix> fixes;
    if (!call.given.has("problem")) {
        fixes = attempt.fixes;
    } else if (const PlanPreviewPtr& preview = attempt.order.preview; preview && !preview->check().problems.empty()) {
        fixes = listed_fixes(*preview, call.given.position("problem", preview->check().problems.size()));
    }
    if (fixes.empty()) {
        fail(ErrorKind::Conflict, "that remedy is no longer offered; look at the plan again");
    }
    return fixes[call.given.position("fix", fixes.size())];
}

Json fixing_choices(const Call& call, const OrderAttempt& attempt)
{
    const Fix fix = offered_fix(call, attempt);
    if (fix.kind != Fix::Kind::Apply) {
        fail(ErrorKind::Usage, "that remedy needs a choice of yours, so it cannot be applied as it is");
    }
    return changing_choices(call, [&](Session& session) {
        session.change([&](const Snapshot& state) {
            Choices fixed = with_fix(state, fix);
            fixed.settings = call.confined(fixed.settings);
            return fixed;
        });
    });
}

Json texts_of_order(const JobOrder& order)
{
    return {{"recipe", recipe_to_json(with_absolute_paths(order.recipe))},
            {"command", order.command()},
            {"python", order.python()}};
}

} // namespace shardscope::web
