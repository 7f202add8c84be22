#include "gui/web/render/node_panel.hpp"

#include "core/model/text.hpp"
#include "core/view/tree/details.hpp"
#include "gui/web/render/svg.hpp"

namespace shardscope::web {
namespace {

Element treemap_figure(std::span<const Portion> portions)
{
    // The usual size of the figure in pixels, by which tiles are made square and found large enough for a label.
    constexpr double width = 700;
    constexpr double height = 190;
    Element frame = plot("treemap", "Bytes by child");
    const std::vector<Tile> tiles = treemap(portions, width, height);
    for (std::size_t i = 0; i < tiles.size(); ++i) {
        const Tile& tile = tiles[i];
        Element part =
            titled(placed("svg", {tile.x / width, tile.y / height, tile.width / width, tile.height / height}),
                   portions[i].name + ": " + describe(portions[i], portions));
        if (portions[i].node) {
            part.set("data-node", std::to_string(*portions[i].node));
        }
        part.add(placed("rect", {}, "tints tile").set("fill", rank_fill(static_cast<int>(i % 8), 8)));
        if (tile.width > 24 && tile.height > 20) {
            part.add(label_at(0, 0, "tile-name", portions[i].name));
        }
        if (tile.width > 60 && tile.height > 38) {
            part.add(label_at(0, 0, "tile-size", format_bytes(portions[i].size_bytes)));
        }
        frame.add(std::move(part));
    }
    return frame;
}

} // namespace

Element node_panel(const Survey& survey, const Selection& selection, NodeId node)
{
    const Outline& outline = survey.outline();
    const Breakdowns breakdowns = outline.leaf(node) == nullptr ? breakdowns_of(outline, node) : Breakdowns{};
    Element panel = styled("div", "facts");
    if (const auto& by_child = breakdowns.front().drawn; !by_child.empty()) {
        panel.add(treemap_figure(by_child));
    }
    for (const DetailSection& section : details_of(survey, selection, node, breakdowns)) {
        panel.add(Element("h2", {}, section.title));
        if (!section.table.empty()) {
            panel.add(table_of(section.table));
        }
        Element& list = panel.add(Element("dl"));
        for (const auto& [name, fact] : section.facts) {
            list.add(Element("dt", {}, name));
            list.add(Element("dd", {}, fact));
        }
    }
    return panel;
}

} // namespace shardscope::web
