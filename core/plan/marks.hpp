#pragma once

#include "core/model/checkpoint.hpp"
#include "core/plan/recipe.hpp"

namespace shardscope {

/// For each leaf, whether `marks` make it a Placeholder. Throws Usage for a pattern that matches nothing.
std::vector<bool> marked_leaves(const Checkpoint& checkpoint, const std::vector<Mark>& marks);

} // namespace shardscope
