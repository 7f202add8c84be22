#pragma once

#include "core/state/loader_state.hpp"

namespace shardscope {

/// What is delivered of the epoch, the steps that remain, and how many items they repeat and skip.
std::string describe_progress(const LoaderState& state);

/// "next batches: rank 0 [8 10] [12 14] …; rank 1 [9 11] [13 15] …". Short and quick, however large the job.
std::string describe_next_batches(const LoaderState& state);

} // namespace shardscope
