#pragma once

#include "core/model/box_index.hpp"
#include "core/model/checkpoint.hpp"

namespace shardscope {

/// The boxes of a leaf that a sharded format stores: each non-empty one once, by the lowest rank that holds it.
struct StoredShards {
    BoxIndex index;
    /// The rank whose file holds each of index.boxes().
    std::vector<int> ranks;
};

/// By leaf; null for one that has no data or is damaged. Leaves of one shape and layout share theirs.
std::vector<std::shared_ptr<const StoredShards>> stored_shards(const Checkpoint& checkpoint);

} // namespace shardscope
