#pragma once

#include "core/view/plan/map_projection.hpp"
#include "core/view/plan/plan_preview.hpp"
#include "core/view/plan/shard_map.hpp"
#include "gui/web/render/element.hpp"

namespace shardscope::web {

/// The saved and the new shards of one tensor, side by side. A cell is one of the new shards.
class ShardFigure {
public:
    /// `preview` must outlive this.
    ShardFigure(const PlanPreview& preview, std::size_t entry);

    [[nodiscard]] std::size_t cell_count() const { return maps_.wanted.cells.size(); }
    [[nodiscard]] std::size_t usual_cell() const { return maps_.usual_cell(); }
    /// By fractions of the new map. cell_count() if there is none.
    [[nodiscard]] std::size_t cell_at(double x, double y) const;

    /// With `cell` and what it reads outlined and described, if it is one.
    [[nodiscard]] Element drawn(std::size_t cell) const;

private:
    const PlanPreview& preview_;
    TensorMaps maps_;
    MapProjection saved_;
    MapProjection wanted_;
};

} // namespace shardscope::web
