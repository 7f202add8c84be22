#pragma once

#include "core/view/tree/survey.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace shardscope {

/// A rectangle of cells, with both ends included.
struct CellRange {
    std::size_t top = 0;
    std::size_t left = 0;
    std::size_t bottom = 0;
    std::size_t right = 0;

    static CellRange cell(std::size_t row, std::size_t column) { return {row, column, row, column}; }
    /// The smallest that holds both.
    [[nodiscard]] CellRange joined(const CellRange& other) const;
    bool operator==(const CellRange&) const = default;
};

/// Some leaves of an outline in rows and columns. All text is printable.
struct LayerGrid {
    enum class Kind : std::uint8_t {
        Parts,   ///< Numbered layers by their parts.
        Experts, ///< The same layers by a second number.
        Stacked, ///< One row, because the layers lie along each tensor's first axis.
        Rest,    ///< What is in no layer, by folder and name.
    };
    struct Line {
        /// For the margin: "12", "q".
        std::string label;
        /// For a sentence: "model.layers.12", "self_attn.q_proj".
        std::string name;
    };
    /// Beyond this, neighbours share a row or a column.
    static constexpr std::size_t most_lines = 256;

    Kind kind = Kind::Parts;
    /// For the chooser: "model.layers.*".
    std::string title;
    /// What a reader must know about this grid, or nothing.
    std::string note;
    std::vector<Line> rows;
    std::vector<Line> columns;
    /// Row by row, the rising nodes of each cell's leaves.
    std::vector<std::vector<NodeId>> cells;

    [[nodiscard]] CellRange row(std::size_t at) const { return {at, 0, at, columns.size() - 1}; }
    [[nodiscard]] CellRange column(std::size_t at) const { return {0, at, rows.size() - 1, at}; }
    [[nodiscard]] std::vector<NodeId> leaves_in(const CellRange& range) const;
    /// "model.layers.3 · self_attn.q_proj", or "model.layers.3 to 5 · q to v".
    [[nodiscard]] std::string name_of(const CellRange& range) const;
};

/// The weights' stacks of layers first, and the rest last. None has no rows, and a tree without tensors has no grid.
std::vector<LayerGrid> layer_grids(const Outline& outline);

/// The row of the tree that a click on `range` goes to: a leaf with damage or NaN, or else the folder of just those
/// leaves, or else the largest. The root if the range is empty.
NodeId node_for(const LayerGrid& grid, const CellRange& range, const Survey& survey);

/// Row by row, whether a cell has a leaf at or below one of `nodes`. Empty if every leaf of the grid is, or none.
std::vector<bool> cells_under(const LayerGrid& grid, const Outline& outline, std::span<const NodeId> nodes);

} // namespace shardscope
