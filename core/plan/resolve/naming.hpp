#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// Makes a conflict of each draft whose path an edit has given to an earlier one too. One that is only a Placeholder
/// gives way instead.
void require_distinct_paths(std::vector<Draft>& drafts);

using Nodes = decltype(Checkpoint::nodes);

/// Gives the frame the container kinds and key types in `saved`, the nodes of the drafts' source, under their new
/// paths where those are as deep as the old. A list whose keys are no longer numbers becomes a dict.
void carry_nodes(Checkpoint& frame, const Nodes& saved, std::span<const Draft> drafts);

} // namespace shardscope
