#include "gui/web/render/shard_figure.hpp"

#include "core/model/text.hpp"
#include "gui/web/render/svg.hpp"

#include <algorithm>

namespace shardscope::web {
namespace {

/// With more shapes than this, a map is drawn on a grid of as many squares, so that the page stays small.
constexpr int grid_side = 48;
constexpr std::size_t most_shapes = std::size_t{grid_side} * grid_side;

struct Patch {
    MapRect rect;
    int rank = 0;
};

void add_patches(std::vector<Patch>& patches, const MapProjection& projection, const Box& box, int rank)
{
    for (const MapRect& rect : projection.rects_of(box)) {
        patches.push_back({rect, rank});
    }
}

std::vector<Patch> thinned(std::vector<Patch> patches)
{
    if (patches.size() <= most_shapes) {
        return patches;
    }
    const auto square = [](double at) { return std::clamp(static_cast<int>(at * grid_side), 0, grid_side - 1); };
    std::vector<Patch> grid(most_shapes, {.rank = -1});
    for (const auto& [rect, rank] : patches) {
        for (int y = square(rect.y); y <= square(rect.y + (rect.height * 0.999)); ++y) {
            for (int x = square(rect.x); x <= square(rect.x + (rect.width * 0.999)); ++x) {
                constexpr double step = 1.0 / grid_side;
                grid[(y * grid_side) + x] = {{x * step, y * step, step, step}, rank};
            }
        }
    }
    std::erase_if(grid, [](const Patch& patch) { return patch.rank < 0; });
    return grid;
}

Element tints(std::vector<Patch> patches, int ranks)
{
    Element group = styled("g", "tints");
    for (const auto& [rect, rank] : thinned(std::move(patches))) {
        group.add(placed("rect", rect).set("fill", rank_fill(rank, ranks)));
    }
    return group;
}

void add_outline(Element& frame, const MapProjection& projection, std::span<const Box> boxes)
{
    std::vector<Patch> patches;
    for (const Box& box : boxes) {
        add_patches(patches, projection, box, 0);
    }
    Element& group = frame.add(styled("g", "lit"));
    for (const Patch& patch : thinned(std::move(patches))) {
        group.add(placed("rect", patch.rect));
    }
}

void add_borders_and_ranks(Element& frame, const MapProjection& projection, const ShardMap& map)
{
    // In fractions of a map of the usual size.
    constexpr double least_border = 0.016;
    constexpr double letter_width = 0.034;
    constexpr double line_height = 0.055;
    frame.add(placed("rect", {}, "border surface"));
    for (const MapCell& cell : map.cells) {
        for (const MapRect& rect : projection.rects_of(cell.box)) {
            if (std::min(rect.width, rect.height) < least_border) {
                continue;
            }
            frame.add(placed("rect", rect, "border"));
            const std::string numbers = describe_ranks(cell.ranks);
            for (const std::string& label : {(cell.ranks.size() == 1 ? "rank " : "ranks ") + numbers, numbers}) {
                if (rect.height >= line_height && double(label.size()) * letter_width <= rect.width) {
                    frame.add(label_at(rect.x + (rect.width / 2), rect.y + (rect.height / 2), "rank", label));
                    break;
                }
            }
        }
    }
}

Element side(const std::string& heading, const ShardMap& map, Element frame, std::string legend)
{
    Element column = styled("div", "side");
    column.add(styled("div", "clipped", heading));
    column.add(styled("div", "clipped dim", map.caption));
    column.add(std::move(frame));
    column.add(styled("div", "clipped dim", std::move(legend)));
    return column;
}

} // namespace

ShardFigure::ShardFigure(const PlanPreview& preview, std::size_t entry)
    : preview_(preview), maps_(tensor_maps(preview.plan(), entry, preview.checkpoints())),
      saved_(maps_.saved, maps_.wanted), wanted_(maps_.wanted, maps_.saved)
{
}

std::size_t ShardFigure::cell_at(double x, double y) const
{
    const auto holds = [&](const MapRect& rect) {
        return x >= rect.x && x <= rect.x + rect.width && y >= rect.y && y <= rect.y + rect.height;
    };
    const auto& cells = maps_.wanted.cells;
    return std::ranges::find_if(
               cells, [&](const MapCell& cell) { return std::ranges::any_of(wanted_.rects_of(cell.box), holds); }) -
           cells.begin();
}

Element ShardFigure::drawn(std::size_t cell) const
{
    std::vector<Patch> saved_patches;
    std::vector<Patch> wanted_patches;
    for (const MapCell& each : maps_.saved.cells) {
        add_patches(saved_patches, saved_, each.box, each.ranks.front());
    }
    for (const Transfer& transfer : maps_.transfers) {
        add_patches(wanted_patches, wanted_, transfer.to, transfer.from_rank);
    }
    Element saved = plot("map", "Saved shards: " + maps_.saved.caption);
    Element wanted = plot("map new", "New shards: " + maps_.wanted.caption);
    saved.add(tints(std::move(saved_patches), preview_.traffic.saved.ranks()));
    wanted.add(tints(std::move(wanted_patches), preview_.traffic.saved.ranks()));

    ShardReading reading;
    if (cell < cell_count()) {
        reading = reading_of(preview_.plan(), maps_, cell, preview_.checkpoints());
        add_outline(saved, saved_, reading.saved_boxes);
        add_outline(wanted, wanted_, std::span(&maps_.wanted.cells[cell].box, 1));
    }
    for (const Problem& problem : problems_within(preview_, maps_)) {
        for (const MapRect& rect : wanted_.rects_of(*problem.box)) {
            wanted.add(titled(placed("rect", rect, "fault"), preview_.text_of(problem)));
        }
    }
    add_borders_and_ranks(saved, saved_, maps_.saved);
    add_borders_and_ranks(wanted, wanted_, maps_.wanted);

    Element figure = styled("figure", "shards");
    figure.add(caption(maps_.title, {}));
    Element& pair = figure.add(styled("div", "pair"));
    pair.add(side("Saved on " + printable(describe(maps_.saved_mesh)), maps_.saved, std::move(saved), saved_.legend()));
    pair.add(styled("div", "arrow", "▶").set("aria-hidden", "true"));
    pair.add(side("New on " + printable(describe(preview_.plan().target.mesh)), maps_.wanted, std::move(wanted),
                  "colour: the saved rank it is from"));
    figure.add(styled("p", "reading", reading.sentence));
    return figure;
}

} // namespace shardscope::web
