#pragma once

#include "core/state/loader_state.hpp"

namespace shardscope {

/// "epoch 3 has delivered 8 of 24 items (33%); 4 steps remain on 2 ranks with batches of 2; 0 items repeated, 0
/// skipped"
std::string describe_progress(const LoaderState& state);

/// "next batches: rank 0 [8 10] [12 14] …; rank 1 [9 11] [13 15] …". Short and quick, however large the job.
std::string describe_next_batches(const LoaderState& state);

} // namespace shardscope
