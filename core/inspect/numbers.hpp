#pragma once

#include "core/model/dtype.hpp"

namespace shardscope {

/// Turns `count` elements, which need not be aligned, into one double each, quickly. A complex element gives its
/// magnitude (NaN if either part is), and a packed pair the one of its two numbers that is further from zero.
void widen(DType dtype, const std::byte* elements, std::size_t count, double* out);

} // namespace shardscope
