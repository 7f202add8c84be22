#pragma once

#include <cstddef>
#include <cstdint>

namespace shardscope {

/// Four doubles in one vector, for sums that the compiler may not reorder by itself. It may lie anywhere.
using Lanes = double __attribute__((vector_size(32), aligned(8), may_alias));
/// What comparing Lanes gives: -1 in each lane where it holds.
using LaneMask = std::int64_t __attribute__((vector_size(32)));

inline constexpr std::size_t lane_count = 4;

/// Numbers are widened this many at a time, so that they stay in the first-level cache.
inline constexpr std::size_t block_numbers = 1024;

template <typename Vector>
[[gnu::always_inline]] inline auto sum_of_lanes(const Vector& lanes)
{
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

} // namespace shardscope
