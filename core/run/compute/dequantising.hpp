#pragma once

#include "core/run/compute/workbench.hpp"

#include <map>

namespace shardscope::compute {

bool is_fp8(DType dtype);

/// The name of the scheme of each quantised weight, by its position.
std::map<std::size_t, std::string> quantised_weights(const Tree& tree);

/// Gives each quantised weight its real values in `dtype`, and takes its scales out of the tree. One that cannot be
/// undone rightly gets a conflict. `block` is Computing::saved_block. Gives how many were quantised.
std::size_t dequantise(Table& table, Tree& tree, DType dtype, const Shape& block);

} // namespace shardscope::compute
