#pragma once

#include "core/plan/resolve/draft.hpp"
#include "core/plan/resolve/marks.hpp"

namespace shardscope {

/// Applies one source's renames and shape rules in order. Two leaves that end up with one path are a conflict.
/// A resize takes along the moments of its parameters, but for those that `marker` marks. Throws Usage for a rule that
/// matches nothing.
void apply_edits(std::vector<Draft>& drafts, const Checkpoint& source, const std::vector<Edit>& edits,
                 Marker* marker = nullptr);

} // namespace shardscope
