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

using Floats = float __attribute__((vector_size(32), aligned(1), may_alias));
using Words = std::uint32_t __attribute__((vector_size(32), aligned(1), may_alias));

inline constexpr std::size_t floats_at_once = 16;

/// That many elements of float32 or, `in_halves`, of bfloat16, from the one at `first`, in an order of its own.
[[gnu::always_inline]] inline void load_floats(const std::byte* elements, std::size_t first, bool in_halves,
                                               Floats* out)
{
    const auto* words = reinterpret_cast<const Words*>(elements + first * (in_halves ? 2 : 4));
    out[0] = reinterpret_cast<Floats>(in_halves ? words[0] << 16U : words[0]);
    out[1] = reinterpret_cast<Floats>(in_halves ? words[0] & 0xFFFF0000U : words[1]);
}

template <typename Vector>
[[gnu::always_inline]] inline auto sum_of_lanes(const Vector& lanes)
{
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

} // namespace shardscope
