#include "gui/web/render/value_figures.hpp"

#include "gui/web/render/svg.hpp"
#include "gui/web/server/encoding.hpp"

#include <fmt/format.h>

namespace shardscope::web {
namespace {

constexpr int most_ticks = 8;

MapRect rect_of(const SliceWindow& part, const SliceWindow& whole)
{
    const double x = whole.columns.fraction(part.columns.first);
    const double y = whole.rows.fraction(part.rows.first);
    return {x, y, whole.columns.fraction(part.columns.end()) - x, whole.rows.fraction(part.rows.end()) - y};
}

/// Where a part of the grid is drawn. A vector runs from left to right.
MapRect place_of(const ValueGrid& grid, const SliceWindow& part)
{
    const MapRect rect = rect_of(part, grid.window());
    return grid.slice.is_vector() && grid.slice.columns() == 1 ? MapRect{rect.y, 0, rect.height, 1} : rect;
}

Element image(const MapRect& rect, std::span<const Rgba> pixels, int width)
{
    Element picture = placed("image", rect);
    picture.set("preserveAspectRatio", "none").set("href", png_address(pixels, width));
    return picture;
}

void add_heat_map(Element& frame, const ValuePicture& picture)
{
    const ValueGrid& grid = *picture.grid;
    // The last cells may stand for fewer elements than the others, so the picture overhangs and is clipped.
    const auto overhang = [](const GridAxis& axis) {
        return double(axis.cells() * axis.step) / double(axis.range.count);
    };
    frame.add(placed("svg", {}))
        .add(image({0, 0, overhang(grid.columns), overhang(grid.rows)}, picture.pixels, grid.columns.cells()));
    add_axis(frame, Edge::LeftFalling, index_ticks(grid.rows.range, most_ticks));
    add_axis(frame, Edge::Bottom, index_ticks(grid.columns.range, most_ticks));
}

void add_line(Element& frame, const ValuePicture& picture)
{
    const ValueGrid& grid = *picture.grid;
    std::string path;
    bool is_joined = false;
    for (int cell = 0; cell < std::ssize(picture.line); ++cell) {
        if (const auto& envelope = picture.line[cell]) {
            const MapRect place = place_of(grid, grid.window_of(cell));
            path += fmt::format("{}{:.5f} {:.4f}V{:.4f}", is_joined ? 'L' : 'M', place.x + (place.width / 2),
                                1 - envelope->low, 1 - envelope->high);
        }
        is_joined = picture.line[cell].has_value();
    }
    frame.add(Element("svg", {{"viewBox", "0 0 1 1"}, {"preserveAspectRatio", "none"}, {"class", "unclipped"}}))
        .add(Element("path", {{"class", picture.line.size() == 1 ? "line dot" : "line"}, {"d", path}}));
    add_axis(frame, Edge::LeftRising, picture.scale.ticks(most_ticks));
    add_axis(frame, Edge::Bottom,
             index_ticks((grid.slice.columns() == 1 ? grid.rows : grid.columns).range, most_ticks));
}

Element color_bar(const ValuePicture& picture)
{
    std::array<Rgba, 128> colors{};
    for (std::size_t i = 0; i < colors.size(); ++i) {
        colors.at(i) = color_at(picture.map, 1 - (double(i) / double(colors.size() - 1)));
    }
    Element bar = plot("color-bar", "Colour scale");
    bar.add(image({}, colors, 1));
    add_axis(bar, Edge::RightRising, picture.scale.ticks(most_ticks));
    return bar;
}

Element figure_of(Element heading, Element area)
{
    Element figure = styled("figure", "values");
    figure.add(std::move(heading));
    figure.add(std::move(area));
    return figure;
}

} // namespace

Element picture_figure(const ValuePicture& picture, const std::string& title)
{
    const ValueGrid& grid = *picture.grid;
    const bool is_vector = grid.slice.is_vector();
    Element frame = plot("picture", (is_vector ? "Line plot of " : "Heat map of ") + title);
    (is_vector ? add_line : add_heat_map)(frame, picture);
    constexpr std::size_t most_borders = 256;
    if (grid.shards.size() <= most_borders) {
        for (const ShardWindow& shard : grid.shards) {
            frame.add(placed("rect", place_of(grid, shard.window), "border"));
        }
    }
    for (const ValueMark& mark : picture.marks) {
        constexpr auto symbols = std::to_array({"✕", "▲", "▼"});
        const MapRect place = place_of(grid, grid.window_of(mark.cell));
        frame.add(label_at(place.x + (place.width / 2), place.y + (place.height / 2), "mark",
                           symbols.at(static_cast<std::size_t>(mark.kind))));
    }
    frame.add(placed("rect", {}, "border surface"));

    Element area = styled("div", "area");
    area.add(std::move(frame));
    if (!is_vector) {
        area.add(color_bar(picture));
    }
    return figure_of(caption(title, (picture.marks.empty() ? "" : "✕ NaN  ▲▼ ±infinity · ") + grid.status()),
                     std::move(area));
}

Element histogram_figure(const ValueHistogram& histogram, bool logarithmic, const std::string& title)
{
    const HistogramBins& bins = logarithmic ? histogram.logarithmic : histogram.linear;
    const ValueScale scale = bins.count_scale(logarithmic);
    const double width = 1.0 / double(std::max<std::size_t>(1, bins.counts.size()));
    Element frame = plot("histogram", "Histogram of " + title);
    for (std::size_t bin = 0; bin < bins.counts.size(); ++bin) {
        if (bins.counts[bin] != 0) {
            const double height = std::max(0.004, scale.fraction(double(bins.counts[bin])));
            frame.add(titled(placed("rect", {double(bin) * width, 1 - height, width, height}, "bar"),
                             bins.read_out(bin, histogram.statistics.count())));
        }
    }
    frame.add(placed("rect", {}, "border"));
    add_axis(frame, Edge::LeftRising, count_ticks(scale, most_ticks));
    add_axis(frame, Edge::Bottom, bins.ticks(most_ticks));
    Element area = styled("div", "area");
    area.add(std::move(frame));
    return figure_of(caption(title, histogram.status(bins)), std::move(area));
}

} // namespace shardscope::web
