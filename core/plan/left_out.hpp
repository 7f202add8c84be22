#pragma once

#include "core/plan/plan.hpp"

/// Naming many leaves in a few words.
namespace shardscope {

/// The subtrees that a summary has room for.
inline constexpr std::size_t subtrees_in_summary = 4;

/// "'lm_head.weight', 402 leaves in 'optimizer'": the deepest subtrees, at most `most`, that hold all of `paths`.
/// If even their first keys are more than that, it ends with "and 7 more".
Message subtrees_of(std::span<const std::string_view> paths, std::size_t most = subtrees_in_summary);

/// The paths of the saved leaves that the result does not take: the first source's, or else those of the fallbacks.
std::vector<std::string_view> paths_left_out(const Plan& plan, bool of_fallbacks);

/// Gives the plan a note with the names for which its summary has no room.
void name_the_rest(Plan& plan);

} // namespace shardscope
