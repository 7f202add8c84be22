#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// Moves each data loader's state to the new world, converting torchdata's, and says in the notices how the epoch
/// goes on. Throws Usage if the recipe has loader settings and the result has no such state.
void reshard_loader_states(Resolution& resolution, std::span<const Checkpoint* const> sources, const Recipe& recipe);

} // namespace shardscope
