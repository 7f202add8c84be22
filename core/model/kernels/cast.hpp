#pragma once

#include "core/model/dtype.hpp"

namespace shardscope {

/// To float64, float32, float16, bfloat16, float8_e4m3fn, float8_e5m2, their fnuz forms and the integers of 8 to 64
/// bits, from any real dtype.
bool can_cast(DType from, DType to);

/// Casts `count` elements between buffers that do not overlap and need not be aligned, bit for bit as torch does, NaN
/// payloads aside. To an integer type, a float is truncated, and what is out of range saturates; NaN becomes 0.
/// Gives how many values overflowed: were finite and beyond the range of `to` or, for an integer type, were not finite.
std::uint64_t cast_elements(DType from, DType to, const std::byte* in, std::byte* out, std::size_t count);

} // namespace shardscope
