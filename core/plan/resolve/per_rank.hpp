#pragma once

#include "core/plan/recipe.hpp"
#include "core/plan/resolve/draft.hpp"

namespace shardscope {

/// Carries per-rank state into a world of `new_ranks`, by the recipe's policies. State that has none is a conflict
/// if the world changes.
std::vector<Draft> apply_per_rank_rules(std::vector<Draft> drafts, const Checkpoint& source,
                                        const std::vector<PerRankRule>& rules, int new_ranks);

} // namespace shardscope
