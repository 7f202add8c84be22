#pragma once

#include "core/formats/joining/rank_leaves.hpp"

namespace shardscope::ranks {

/// One exact rule for each of `paths` that Meta's Llama 1 to 3 layout knows. Throws Usage if it knows none, or if the
/// pieces do not add up to the model's width.
std::vector<MergeRule> llama_rules(const Checkpoint& checkpoint, std::span<const Pieces> paths);

} // namespace shardscope::ranks
