#pragma once

#include "core/families/model.hpp"
#include "core/plan/recipe.hpp"

/// Cutting a model for a mesh, as its frameworks can compute with it.
namespace shardscope::families {

/// Gives `recipe` the shard rules of `target`, before its own. The axes tp, pp and ep cut heads, layers and experts,
/// and any other cuts rows. Throws Conflict if that would cut a head.
void cut_for_layout(Recipe& recipe, const Model& model, const ModelLayout& target, const Checkpoint& source);

/// "the sizes that work are 1, 2, 4"
Message sizes_dividing(std::int64_t count);

} // namespace shardscope::families
