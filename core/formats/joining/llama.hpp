#pragma once

#include "core/formats/joining/rank_leaves.hpp"
#include "core/model/fused_rule.hpp"

namespace shardscope::ranks {

struct LlamaRules {
    std::vector<MergeRule> merge;
    std::vector<FusedRule> fused;
};

/// One exact rule for each of `paths` that a Llama cut for tensor parallelism has, under Meta's names or Hugging
/// Face's. Throws Usage if it knows none, or if the pieces do not add up to the model's width.
LlamaRules llama_rules(const Checkpoint& checkpoint, std::span<const Pieces> paths);

} // namespace shardscope::ranks
