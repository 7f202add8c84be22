#pragma once

#include "core/plan/recipe.hpp"

#include <filesystem>

namespace shardscope {

/// Errors name the file.
Recipe load_recipe(const std::filesystem::path& file);

/// Replaces `file` atomically. Throws Usage rather than replace a file that is not a recipe.
void save_recipe(const Recipe& recipe, const std::filesystem::path& file);

} // namespace shardscope
