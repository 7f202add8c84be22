#pragma once

#include "core/view/overview/layer_grid.hpp"
#include "core/view/tree/breakdown.hpp"

#include <cstddef>
#include <optional>

namespace shardscope {

/// Where a grid's cells and margins lie, in pixels. Many rows are cut into panels that stand side by side.
struct MapLayout {
    /// The side of a tick box, with its gap.
    static constexpr double box_room = 14;

    /// What is under a point: a cell, or the whole row or column of a margin.
    struct Hit {
        CellRange range;
        bool is_margin = false;
    };

    /// `letter` is the mean width of a character, and `line` the height of text.
    MapLayout(const LayerGrid& grid, double width, double height, double letter, double line);

    [[nodiscard]] Tile cell(std::size_t row, std::size_t column) const;
    [[nodiscard]] Tile row_margin(std::size_t row) const;
    [[nodiscard]] Tile column_margin(std::size_t panel, std::size_t column) const;
    [[nodiscard]] std::optional<Hit> hit(double x, double y) const;

    std::size_t rows;
    std::size_t columns;
    std::size_t panels = 1;
    std::size_t panel_rows = 1;
    double panel_width = 0;
    double left = 0;
    double top = 0;
    double cell_width = 0;
    double cell_height = 0;
    /// Whether the columns' labels read upwards.
    bool turns_labels = false;
    /// Only every so many lines have a label.
    std::size_t row_stride = 1;
    std::size_t column_stride = 1;
};

} // namespace shardscope
