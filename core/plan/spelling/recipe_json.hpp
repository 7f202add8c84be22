#pragma once

#include "core/plan/recipe.hpp"

namespace shardscope {

std::string recipe_to_json(const Recipe& recipe);

/// Throws Usage with the line or the key at fault, and Unsupported for a newer version.
Recipe recipe_from_json(std::string_view text);

} // namespace shardscope
