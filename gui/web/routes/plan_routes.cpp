#include "core/model/text.hpp"
#include "gui/web/offers.hpp"
#include "gui/web/render/plan_panels.hpp"
#include "gui/web/render/shard_figure.hpp"
#include "gui/web/routes/table.hpp"

namespace shardscope::web {
namespace {

PlanPreviewPtr preview_of(const Call& call)
{
    return call.session().now().preview({.rank_memory_bytes = call.rank_memory_bytes()});
}

Json answer_plan(const Call& call)
{
    constexpr std::size_t most_listed = 500;
    const PlanPreviewPtr preview = preview_of(call);
    return {{"passed", preview->check().passed()},
            {"summary", preview->summary},
            {"problems", count_of(preview->check().problems.size(), "problem")},
            {"rank_count", preview->plan().target.mesh.ranks()},
            {"verdict", verdict_panel(*preview, most_listed).json()},
            {"ranks", ranks_panel(*preview).json()},
            {"totals", totals_panel(*preview).json()},
            {"leaves", leaves_panel(*preview, most_listed).json()}};
}

OrderAttempt attempt_plan(const Call& call)
{
    const Snapshot state = call.seen();
    const CheckLimits limits{.rank_memory_bytes = call.rank_memory_bytes()};
    return attempt_order(Face::Page, [&] { return JobOrder{.preview = state.preview(limits)}; });
}

/// For choices of which there is no plan.
Json answer_plan_fault(const Call& call)
{
    return {{"verdict", attempt_panel(attempt_plan(call), 0).json()}};
}

Json answer_plan_fix(const Call& call)
{
    return fixing_choices(call, attempt_plan(call));
}

std::optional<std::size_t> entry_in(const Call& call, const PlanPreview& preview)
{
    return call.given.has("entry") ? call.given.position("entry", preview.plan().entries.size())
                                   : entry_to_show(preview, call.session().outline(), call.node());
}

Json answer_shards(const Call& call)
{
    const PlanPreviewPtr preview = preview_of(call);
    const auto entry = entry_in(call, *preview);
    if (!entry) {
        return {{"panel", styled("p", "empty", "No tensor is planned at or below this row").json()}};
    }
    const ShardFigure figure(*preview, *entry);
    const std::size_t cell = call.given.has("x")
                                 ? figure.cell_at(call.given.real("x", 0, 1, 0), call.given.real("y", 0, 1, 0))
                                 : call.given.position("cell", figure.cell_count(), figure.usual_cell());
    return {{"panel", figure.drawn(cell).json()}, {"cell", cell}, {"cells", figure.cell_count()}};
}

} // namespace

std::vector<Route> plan_routes()
{
    return {{"plan", answer_plan, Route::Cost::Heavy},
            {"plan-fault", answer_plan_fault, Route::Cost::Heavy},
            {"plan-fix", answer_plan_fix, Route::Cost::Heavy},
            {"shards", answer_shards, Route::Cost::Heavy}};
}

} // namespace shardscope::web
