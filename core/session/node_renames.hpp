#pragma once

#include "core/plan/recipe.hpp"
#include "core/view/tree/outline.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// Renames that a click makes. Each is an ordinary rule of one form: `^(FOLDER)NAME($|[./]|%2F)=\1NEW\2`.
namespace shardscope {

/// What `nodes` are all called in the result of `recipe`. Nothing if they differ in it, or lie outside the root.
std::optional<std::string> shared_name(const Outline& outline, const Recipe& recipe, const std::vector<NodeId>& nodes);

/// One rule that puts `name` for their shared name. Their paths may differ only in numbers. Throws Usage.
void add_rename(Recipe& recipe, const Outline& outline, const std::vector<NodeId>& nodes, std::string_view name);

/// Renames see the paths below the root, so those of this form are spelt again.
void set_root(Recipe& recipe, std::string_view path);

/// `expression`, spelt again for a recipe that no longer has `root`, if it is of this form.
std::string without_root(std::string_view expression, std::string_view root);

/// For a rule of this form, the path with `*` for any number, and the new name.
std::optional<std::pair<std::string, std::string>> plain_rename(std::string_view expression,
                                                                std::string_view replacement);

} // namespace shardscope
