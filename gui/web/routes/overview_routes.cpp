#include "core/view/overview/layer_map.hpp"
#include "core/view/overview/map_layout.hpp"
#include "core/view/overview/model_card.hpp"
#include "gui/web/render/overview_json.hpp"
#include "gui/web/routes/map_cells.hpp"
#include "gui/web/routes/table.hpp"

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace shardscope::web {
namespace {

Json answer_overview(const Call& call)
{
    ServedSession& session = call.session();
    const ModelCard card = model_card(*session.now().survey);
    const auto grids = session.stacks();
    Json stacks = Json::array();
    for (const LayerGrid& grid : *grids) {
        stacks.push_back(grid.title);
    }
    const auto [number, compared] = session.comparisons.last();
    return {{"title", card.title},
            {"facts", card.facts},
            {"shares", swatches_json(card.shares)},
            {"fractions", card.fractions},
            {"health", swatches_json(card.health)},
            {"stacks", std::move(stacks)},
            {"measures", measure_titles},
            {"comparison", compared ? Json(number) : Json()}};
}

std::shared_ptr<const LayerMap> asked_map(const Call& call, std::size_t stack)
{
    const auto measure = static_cast<MapMeasure>(call.given.position("measure", measure_titles.size(), 0));
    return call.session().layer_map(call.session().now(), stack, measure);
}

Json answer_map(const Call& call)
{
    constexpr double most_pixels = 100'000;
    const Fields& given = call.given;
    const auto map = asked_map(call, given.position("stack", call.session().stacks()->size()));
    return map_json(*map, MapLayout(*map->grid, given.real("width", 1, most_pixels, 640),
                                    given.real("height", 1, most_pixels, 480), given.real("letter", 1, 100, 7),
                                    given.real("line", 1, 100, 14)));
}

Json answer_cells(const Call& call)
{
    const MapCells cells(call);
    const auto map = asked_map(call, cells.stack);
    return {{"sentence", map->describe(cells.range)},
            {"name", cells.grid->name_of(cells.range)},
            {"tick", tick_word(map->sum_of(cells.range).tick())},
            {"node", node_for(*cells.grid, cells.range, *call.session().now().survey)}};
}

Json answer_toggle_cells(const Call& call)
{
    const MapCells cells(call);
    const std::vector<NodeId> leaves = cells.grid->leaves_in(cells.range);
    return changing_choices(call, [&](Session& session) {
        session.select([&](const Snapshot& state) { return state.selection->toggled(leaves, session.opened().rows); });
    });
}

} // namespace

std::vector<Route> overview_routes()
{
    return {{"overview", answer_overview},
            {"map", answer_map},
            {"cells", answer_cells},
            {"toggle-cells", answer_toggle_cells}};
}

} // namespace shardscope::web
