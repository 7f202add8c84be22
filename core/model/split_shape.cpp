#include "core/model/split_shape.hpp"

#include "core/model/slabs.hpp"

#include <utility>

namespace shardscope {

std::optional<SplitShape> SplitShape::of(const Shape& shape, const Shape& view)
{
    SplitShape split;
    auto next = view.begin();
    for (std::int64_t left : shape) {
        for (Shape& factors = split.factors_.emplace_back(); factors.empty() || left > 1; left /= *next++) {
            if (next == view.end() || *next < 1 || left < 1 || left % *next != 0) {
                return std::nullopt;
            }
            factors.push_back(*next);
        }
    }
    return next == view.end() && view.size() <= max_dimensions ? std::optional(std::move(split)) : std::nullopt;
}

Box SplitShape::hull_of(const Box& viewed) const
{
    Box hull;
    std::size_t d = 0;
    for (const Shape& factors : factors_) {
        std::int64_t first = 0;
        std::int64_t last = 0;
        for (const std::int64_t factor : factors) {
            first = first * factor + viewed.offset[d];
            last = last * factor + viewed.end(d++) - 1;
        }
        hull.offset.push_back(first);
        hull.shape.push_back(last + 1 - first);
    }
    return hull;
}

std::vector<Box> SplitShape::parts_of(const Box& box) const
{
    std::vector<Box> parts(1);
    for (std::size_t d = 0; d < factors_.size(); ++d) {
        const std::vector<Box> runs = boxes_of_flat_range(factors_[d], box.offset[d], box.end(d));
        for (const Box& outer : std::exchange(parts, {})) {
            for (const Box& inner : runs) {
                Box& part = parts.emplace_back(outer);
                part.offset.insert(part.offset.end(), inner.offset.begin(), inner.offset.end());
                part.shape.insert(part.shape.end(), inner.shape.begin(), inner.shape.end());
            }
        }
    }
    return parts;
}

Shape SplitShape::strides_from(const Shape& strides) const
{
    Shape split;
    for (std::size_t d = 0; d < factors_.size(); ++d) {
        for (const std::int64_t step : dense_strides(factors_[d])) {
            split.push_back(step * strides[d]);
        }
    }
    return split;
}

} // namespace shardscope
