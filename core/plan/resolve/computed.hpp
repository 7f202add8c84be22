#pragma once

#include "core/plan/resolve/resolve.hpp"

/// What a computed source (Checkpoint::computed) tells the planner. These do nothing for any other.
namespace shardscope {

/// The naming_rules of `recipe` that the source has not been through. Nothing if it has been through none.
/// Throws Usage unless it was computed as `recipe` says.
std::optional<Recipe> naming_left_to_do(const Checkpoint& source, const Recipe& recipe);

/// Throws the same if some of its arithmetic is still to be done.
void require_wholly_computed(const Checkpoint& source);

/// Gives the drafts, which are the source's leaves, their changes and their conflicts.
void mark_computed(std::vector<Draft>& drafts, const Checkpoint& source);

/// Leaves unused what only an averaged checkpoint has, once a mark has taken its conflict away.
void drop_strangers(std::vector<Draft>& drafts, const Checkpoint& source);

/// Ends the drafts with those of Computation::spent, and adds the notices and the other conflicts.
void account_for_computing(Resolution& resolution, const Checkpoint& source);

} // namespace shardscope
