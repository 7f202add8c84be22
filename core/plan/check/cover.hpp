#pragma once

#include "core/model/box.hpp"

#include <span>

namespace shardscope::check {

/// How many gaps and overlaps are reported for one tensor.
inline constexpr std::size_t most_miscounts = 8;

/// A region that is not covered exactly once.
struct Miscount {
    Box box;
    /// How often its elements are covered: 0 for a gap.
    std::int64_t times = 0;
};

/// Up to `most` regions of a tensor that `boxes`, which lie within it, do not cover exactly once. No box is compared
/// with another: two sets of boxes cover the same elements equally often just if their faces cancel, which sorting
/// shows.
std::vector<Miscount> miscounts(const Shape& shape, std::span<const Box> boxes, std::size_t most);

} // namespace shardscope::check
