#pragma once

#include "core/model/checkpoint.hpp"

namespace shardscope {

/// Positions of one leaf in two checkpoints, of which one may lack it.
using LeafPair = std::pair<std::optional<std::size_t>, std::optional<std::size_t>>;

/// Pairs leaves as Diff says, keeping the pairs of which either path matches `patterns`, if there are any.
std::vector<LeafPair> align_leaves(const Checkpoint& a, const Checkpoint& b, const std::vector<std::string>& patterns);

} // namespace shardscope
