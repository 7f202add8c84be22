#pragma once

#include "core/plan/recipe.hpp"

namespace shardscope {

/// Python that restores by `recipe`, or that writes `destination` if the recipe has a mesh or an output format.
std::string python_call(const Recipe& recipe, std::string_view source, std::string_view destination);

} // namespace shardscope
