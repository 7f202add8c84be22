#pragma once

#include "core/view/plan/shard_map.hpp"

namespace shardscope {

/// Within the unit square, from its top left.
struct MapRect {
    double x = 0;
    double y = 0;
    double width = 1;
    double height = 1;

    bool operator==(const MapRect&) const = default;
};

/// Lays a tensor flat. Two dimensions run down and across, those that are cut first. If more are cut, the square is
/// divided into panels, one for each slab of the others.
class MapProjection {
public:
    static constexpr std::size_t max_panels = 64;

    MapProjection() = default;
    /// If `other` has the same shape, its cuts count too, so that the two pictures can be compared.
    MapProjection(const ShardMap& map, const ShardMap& other);

    /// One for each panel that `box` touches; none if it is not within the tensor.
    [[nodiscard]] std::vector<MapRect> rects_of(const Box& box) const;

    /// "dim 0 ↓  dim 1 →"
    [[nodiscard]] const std::string& legend() const { return legend_; }

private:
    Shape shape_;
    std::optional<std::size_t> down_;
    std::optional<std::size_t> across_;
    std::vector<Box> panels_;
    std::string legend_;
};

} // namespace shardscope
