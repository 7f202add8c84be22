#pragma once

#include "core/formats/discover/latest_step.hpp"

namespace shardscope::ranks {

/// The checkpoints `parts` of `folder`, one for each rank, as one in which every leaf is per-rank state; a lone rank 0
/// is opened as itself. Null if they are no checkpoints. Throws Corrupt if a rank is missing. With `joins_shards`,
/// files whose tensors say where they belong are joined.
SourcePtr open_rank_files(const Location& folder, const Series& parts, const OpenEntry& open, const Location& location,
                          bool joins_shards = true);

} // namespace shardscope::ranks
