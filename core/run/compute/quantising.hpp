#pragma once

#include "core/run/compute/workbench.hpp"

namespace shardscope::compute {

/// Makes the weights of the linear layers float8_e4m3fn, each with a weight_scale_inv for its blocks, as transformers
/// does. Throws Usage if the tree is quantised already, or has no such weight.
void quantise(Table& table, Tree& tree, const Shape& block, const Json& config);

} // namespace shardscope::compute
