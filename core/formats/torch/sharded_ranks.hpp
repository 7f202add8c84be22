#pragma once

#include "core/formats/source.hpp"
#include "core/storage/location.hpp"

/// One torch.save for each rank, whose DTensors or ShardedTensors say how they join.
namespace shardscope::torch {

/// False for anything but an intact torch.save that holds one of those.
bool holds_shards(const Location& file);

/// `files` are by rank. What is not sharded is replicated if every rank has the same, and is else per-rank state.
SourcePtr open_sharded_ranks(std::span<const Location> files, const Location& location);

} // namespace shardscope::torch
