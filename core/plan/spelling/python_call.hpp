#pragma once

#include "core/plan/recipe.hpp"

namespace shardscope {

/// Python that restores by `recipe`, or that writes `destination` if the recipe has a mesh or an output format.
std::string python_call(const Recipe& recipe, std::string_view source, std::string_view destination);

/// Whether python_call writes.
bool says_how_to_write(const Recipe& recipe);

/// Python that writes `destination`. `keywords` are further arguments, each after a comma.
std::string python_job(const Recipe& recipe, std::string_view source, std::string_view destination,
                       std::string_view keywords);

} // namespace shardscope
