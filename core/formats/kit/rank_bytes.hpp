#pragma once

#include "core/formats/kit/stored_shards.hpp"

#include <span>

namespace shardscope {

/// The bytes of data that each rank's file holds. `shards` are by leaf.
std::vector<std::uint64_t> bytes_by_rank(const Checkpoint& checkpoint,
                                         std::span<const std::shared_ptr<const StoredShards>> shards);

} // namespace shardscope
