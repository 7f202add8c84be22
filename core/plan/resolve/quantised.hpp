#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// Makes a conflict of whatever parts quantised weights from their scales: a cast of either, a scale that is left out,
/// or a format that cannot rebuild the Python object that holds both. `sources` exclude a wanted tree.
void guard_quantised_weights(Resolution& resolution, std::span<const Checkpoint* const> sources);

} // namespace shardscope
