#pragma once

#include "core/plan/plan.hpp"
#include "core/plan/recipe.hpp"

#include <span>

namespace shardscope {

/// Reads no file. Whatever is wrong with single leaves is reported all at once, in Plan::problems. Throws Usage for
/// a recipe that is wrong in itself, such as a pattern that matches nothing or an axis that the mesh lacks.
Plan make_plan(const Checkpoint& source, const Recipe& recipe);

/// For a recipe with fallbacks or a wanted tree. `sources` are as Plan::sources.
Plan make_plan(std::span<const Checkpoint* const> sources, const Recipe& recipe);

} // namespace shardscope
