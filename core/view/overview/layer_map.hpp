#pragma once

#include "core/view/overview/changes.hpp"
#include "core/view/overview/layer_grid.hpp"
#include "core/view/overview/shade.hpp"
#include "core/view/plan/plan_preview.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

enum class MapMeasure : std::uint8_t { Size, Selection, Norm, NonFinite, Difference, Rank };

/// In the order of MapMeasure.
inline constexpr auto measure_titles =
    std::to_array<std::string_view>({"Size", "Selection", "Norm", "NaN and damage", "Difference", "Rank"});

/// What is known of a checkpoint. The last two may be null.
struct MapFacts {
    std::shared_ptr<const Survey> survey;
    std::shared_ptr<const Selection> selection;
    /// From changes_by_node.
    std::shared_ptr<const std::vector<ChangeSum>> changes;
    std::shared_ptr<const PlanPreview> preview;
};

/// Over the leaves of some cells.
struct CellSum {
    std::size_t leaves = 0;
    std::size_t placeholders = 0;
    std::size_t damaged = 0;
    std::uint64_t size_bytes = 0;
    Statistics statistics;
    ChangeSum change;
    /// The lowest and the highest rank of the plan that hold any of it.
    int first_rank = std::numeric_limits<int>::max();
    int last_rank = -1;

    void merge(const CellSum& other);
    [[nodiscard]] Tick tick() const;
};

/// A grid in the colours of one measure.
struct LayerMap {
    /// What the measure lacks.
    enum class Need : std::uint8_t { Nothing, Scan, Comparison, Plan };
    struct Cell {
        /// Draw nothing if it has no leaves, and fade and strike it if its tick is not Restored.
        CellSum sum;
        Shade fill;
        /// To write in it, if there is room.
        std::string text;
    };

    /// Linear in the grid's leaves.
    LayerMap(std::shared_ptr<const LayerGrid> shown, MapMeasure by, const MapFacts& facts);

    [[nodiscard]] const Cell& at(std::size_t row, std::size_t column) const
    {
        return cells[(row * grid->columns.size()) + column];
    }
    [[nodiscard]] CellSum sum_of(const CellRange& range) const;
    /// The read-out: "model.layers.3 · self_attn.q_proj: 648 KiB · norm 12.5".
    [[nodiscard]] std::string describe(const CellRange& range) const;

    std::shared_ptr<const LayerGrid> grid;
    MapMeasure measure;
    std::vector<Cell> cells;
    std::vector<Tick> row_ticks;
    std::vector<Tick> column_ticks;
    std::vector<Swatch> legend;
    Need need = Need::Nothing;
    /// The caption of the button that meets the need.
    std::string remedy;
    /// The read-out while nothing is pointed at.
    std::string hint;
};

} // namespace shardscope
