#pragma once

#include "core/plan/resolve/marks.hpp"
#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// Lets a fallback's drafts fill the Placeholders above it, and add the paths that are not there, unless `marker`
/// (which may be null) marks them. The rest of its drafts are listed as unused.
void add_fallback(Resolution& resolution, std::vector<Draft> fallback, const Checkpoint& source, Marker* marker);

/// Makes `wanted` the tree of the result: each of its leaves gets a verdict, and those that it lacks are unused or,
/// if `strict`, conflicts.
void fit_to_wanted(Resolution& resolution, const Checkpoint& wanted, Marker& marker, bool strict);

} // namespace shardscope
