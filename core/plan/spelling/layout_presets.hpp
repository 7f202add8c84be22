#pragma once

#include "core/plan/recipe.hpp"

#include <span>

namespace shardscope {

/// A recipe file of resources/presets, built in. core/families adds the rules that depend on the model.
struct LayoutPreset {
    std::string_view name;
    std::string_view json;
};

std::span<const LayoutPreset> layout_presets();

/// The preset's rules. If it and `mesh` have one axis each, their names need not agree. Throws Usage.
std::vector<ShardRule> preset_rules(std::string_view name, const Mesh& mesh);

} // namespace shardscope
