#pragma once

#include "core/model/box.hpp"

namespace shardscope {

/// A shape, and a view of it in which some dimensions are split into several: [6, 4] as [3, 2, 4].
class SplitShape {
public:
    /// Nothing unless `view` is such a split of `shape`. Safe on untrusted numbers.
    static std::optional<SplitShape> of(const Shape& shape, const Shape& view);

    /// The smallest box of the shape that holds a box of the view.
    [[nodiscard]] Box hull_of(const Box& viewed) const;

    /// The few boxes of the view that make up a box of the shape.
    [[nodiscard]] std::vector<Box> parts_of(const Box& box) const;

    /// The strides of the view over an array that has these for the shape.
    [[nodiscard]] Shape strides_from(const Shape& strides) const;

private:
    /// For each dimension of the shape, those that it is split into.
    std::vector<Shape> factors_;
};

} // namespace shardscope
