#pragma once

#include "core/plan/plan.hpp"

#include <span>
#include <string_view>
#include <vector>

/// Turning what a recipe says of the model into ordinary rules, which the planner and the checker take.
namespace shardscope::families {

/// The layouts that Recipe::to_layout may name, beside files. Hugging Face's comes first.
std::vector<std::string_view> layout_names();

/// Whether `recipe` has options that only a conversion turns into rules.
bool converts(const Recipe& recipe);

/// Whether `recipe` converts Meta's files, one for each rank, and does not say how to join them.
bool needs_llama_join(const Recipe& recipe, const Checkpoint& source);

struct Expansion {
    Recipe recipe;
    /// For the plan of `recipe`.
    std::vector<Notice> notices;
    std::vector<Problem> problems;
};

/// `sources` are as Plan::sources. Reads the small files beside the first, and only if the recipe speaks of the model.
/// Throws Conflict for a model that cannot be converted rightly, and Usage for what must be given.
Expansion expand(Recipe recipe, std::span<const Checkpoint* const> sources);

} // namespace shardscope::families
