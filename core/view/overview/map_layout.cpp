#include "core/view/overview/map_layout.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace shardscope {
namespace {

double longest_label(std::span<const LayerGrid::Line> lines)
{
    std::size_t longest = 0;
    for (const LayerGrid::Line& line : lines) {
        longest = std::max(longest, line.label.size());
    }
    return static_cast<double>(longest);
}

/// A power of two, since layers and experts come in those.
std::size_t stride_for(double wanted, double each)
{
    std::size_t stride = 1;
    while (stride < LayerGrid::most_lines && static_cast<double>(stride) * each < wanted) {
        stride *= 2;
    }
    return stride;
}

} // namespace

MapLayout::MapLayout(const LayerGrid& grid, double width, double height, double letter, double line)
    : rows(grid.rows.size()), columns(grid.columns.size()),
      left(std::min(longest_label(grid.rows) * letter, width / 3) + box_room + 12)
{
    const double label = (longest_label(grid.columns) * letter) + 4;
    const auto across = static_cast<double>(columns);
    const double tallest = (rows == 1 ? 4 : 2) * line;
    const double spare = height - (static_cast<double>(rows) * tallest) - box_room - 4;
    const auto arrange = [&](std::size_t count) {
        panel_rows = (rows + count - 1) / count;
        panels = (rows + panel_rows - 1) / panel_rows;
        panel_width = width / static_cast<double>(panels);
        cell_width = std::clamp((panel_width - left - 2) / across, 0.1, 16 * letter);
        turns_labels = grid.kind != LayerGrid::Kind::Experts && label > cell_width;
        top = box_room + 2 + (turns_labels ? std::min({label, 24 * letter, std::max(height / 4, spare)}) : line);
        cell_height = std::clamp((height - top - 2) / static_cast<double>(panel_rows), 0.1, tallest);
    };
    arrange(1);
    for (std::size_t count = 2;
         count <= rows && cell_height < 0.7 * line && (width / static_cast<double>(count)) - left >= across * line;
         ++count) {
        arrange(count);
    }
    row_stride = stride_for(0.8 * line, cell_height);
    column_stride = stride_for(turns_labels ? 0.8 * line : label, cell_width);
}

Tile MapLayout::cell(std::size_t row, std::size_t column) const
{
    const std::size_t panel = row / panel_rows;
    return {column_margin(panel, column).x, top + (static_cast<double>(row % panel_rows) * cell_height), cell_width,
            cell_height};
}

Tile MapLayout::row_margin(std::size_t row) const
{
    const Tile first = cell(row, 0);
    return {first.x - left, first.y, left, cell_height};
}

Tile MapLayout::column_margin(std::size_t panel, std::size_t column) const
{
    return {(static_cast<double>(panel) * panel_width) + left + (static_cast<double>(column) * cell_width), 0,
            cell_width, top};
}

std::optional<MapLayout::Hit> MapLayout::hit(double x, double y) const
{
    if (x < 0 || y < 0 || panel_width <= 0) {
        return std::nullopt;
    }
    const auto panel = static_cast<std::size_t>(x / panel_width);
    const double inside = std::fmod(x, panel_width) - left;
    const auto column = static_cast<std::size_t>(std::max(inside, 0.0) / cell_width);
    const auto down = static_cast<std::size_t>(std::max(y - top, 0.0) / cell_height);
    const std::size_t row = (panel * panel_rows) + down;
    if (column >= columns || down >= panel_rows || row >= rows || (inside < 0 && y < top)) {
        return std::nullopt;
    }
    if (inside < 0) {
        return Hit{{row, 0, row, columns - 1}, true};
    }
    return y < top ? Hit{{0, column, rows - 1, column}, true} : Hit{CellRange::cell(row, column), false};
}

} // namespace shardscope
