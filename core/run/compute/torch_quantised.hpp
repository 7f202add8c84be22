#pragma once

#include "core/run/compute/workbench.hpp"

/// torch's own quantised tensors. Each is an opaque leaf: a line of JSON for the call that rebuilds it, and then the
/// storages that the call names.
namespace shardscope::compute {

bool is_torch_quantised(const Leaf& leaf);

/// What its dequantize() gives, in `dtype`. Nothing for a kind that we lack. Reads the line, and throws Corrupt.
std::optional<LeafRef> real_values_of_torch(Table& table, const Slot& slot, DType dtype);

} // namespace shardscope::compute
