#include "gui/web/served_session.hpp"

#include "core/model/fail.hpp"

namespace shardscope::web {
namespace {

/// Null if the choices give no plan; the Plan tab says why.
PlanPreviewPtr preview_if_any(const Snapshot& state)
{
    try {
        return state.preview({});
    } catch (const Error&) {
        return nullptr;
    }
}

} // namespace

ShownRows ServedSession::shown_rows(const Snapshot& state, const std::string& filter, RowOrder order,
                                    std::optional<int> rank)
{
    if (!rank) {
        return {.rows = rows(state, filter, order)};
    }
    try {
        return ranked_.get({state.survey, state.revision, filter, order, *rank}, [&] {
            const auto lens = std::make_shared<const RankLens>(rank_lens(outline(), *state.preview({}), *rank));
            OutlineRows held(outline(), filter, lens->held);
            sort_rows(held, outline(), *state.survey, order, lens->size_bytes);
            return ShownRows{std::make_shared<const OutlineRows>(std::move(held)), lens, lens->summary};
        });
    } catch (const Error& error) {
        return {.rows = rows(state, filter, order), .rank_summary = worded(error, Face::Page)};
    }
}

std::shared_ptr<const RuleSkips> ServedSession::skips(const Snapshot& state)
{
    return skips_.get(state.revision, [&] {
        // Ticks alone need not wait for a plan.
        Recipe bare;
        bare.merge = state.settings.merge;
        bare.step = state.settings.step;
        const PlanPreviewPtr preview = state.settings == bare ? nullptr : preview_if_any(state);
        return std::make_shared<const RuleSkips>(preview ? RuleSkips(outline(), *state.selection, *preview)
                                                         : RuleSkips());
    });
}

std::shared_ptr<const FoldedRows> ServedSession::folded(const Snapshot& state, const ShownRows& shown, RowOrder order,
                                                        const Unfolding& unfolding)
{
    return folded_.get({shown.rows, state.survey, state.revision, unfolding}, [&] {
        return !shown.lens && FoldedRows::suits(*shown.rows, order)
                   ? std::make_shared<const FoldedRows>(*shown.rows, *state.survey, *state.selection, *skips(state),
                                                        unfolding)
                   : std::make_shared<const FoldedRows>(*shown.rows);
    });
}

std::shared_ptr<const std::vector<LayerGrid>> ServedSession::stacks()
{
    return stacks_.get(true, [&] { return std::make_shared<const std::vector<LayerGrid>>(layer_grids(outline())); });
}

std::shared_ptr<const LayerMap> ServedSession::layer_map(const Snapshot& state, std::size_t stack, MapMeasure measure)
{
    const std::shared_ptr<const Compared> compared = comparisons.last().second;
    return map_.get({state.survey, state.revision, compared, stack, measure}, [&] {
        MapFacts facts{state.survey, state.selection, nullptr,
                       measure == MapMeasure::Rank ? preview_if_any(state) : nullptr};
        if (compared) {
            facts.changes = {compared, &compared->by_node};
        }
        const auto all = stacks();
        return std::make_shared<const LayerMap>(std::shared_ptr<const LayerGrid>(all, &all->at(stack)), measure, facts);
    });
}

} // namespace shardscope::web
