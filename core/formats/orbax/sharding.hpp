#pragma once

#include "core/model/checkpoint.hpp"

namespace shardscope::orbax {

/// A JAX NamedSharding.
struct Sharding {
    Mesh mesh;
    /// The device at each position of the mesh; empty if the release did not record them.
    std::vector<std::int64_t> devices;
    Layout rule;
};

using ShardingPtr = std::shared_ptr<const Sharding>;

/// By position in Checkpoint::leaves.
using LeafShardings = std::map<std::size_t, ShardingPtr>;

/// Makes the largest mesh the checkpoint's (of equals, the one that most arrays are on). Its arrays get rules, and
/// those on other meshes get listed shards.
void apply_shardings(Checkpoint& checkpoint, const LeafShardings& shardings);

} // namespace shardscope::orbax
