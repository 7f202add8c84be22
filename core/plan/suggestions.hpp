#pragma once

#include "core/plan/plan.hpp"

#include <span>

namespace shardscope {

/// Renames that belong together, for the end of the first source's edits.
struct Suggestion {
    std::vector<Edit> renames;
    /// How many more of the wanted leaves they match, given the suggestions before this one.
    std::size_t matches = 0;
    /// One of those leaves: its path without these renames, and with them.
    std::string before;
    std::string after;
};

/// The few renames that would match the most of a plan's missing leaves to unused ones of the same shape, best first.
/// Nothing applies them but the user. `sources` are those of the plan.
std::vector<Suggestion> suggest_renames(const Plan& plan, std::span<const Checkpoint* const> sources);

/// "--rename '^module\.=' would match 290 more leaves: 'module.fc.weight' becomes 'fc.weight'"
std::string describe(const Suggestion& suggestion);

} // namespace shardscope
