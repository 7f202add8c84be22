#pragma once

#include "core/formats/source.hpp"
#include "core/model/fused_rule.hpp"
#include "core/model/merge_rule.hpp"

namespace shardscope::ranks {

/// `source` with the per-rank leaves that `rules` name made into sharded or replicated ones. Reads no tensor: copies
/// are compared when they are read. Throws Usage if there is no per-rank state, or the pieces do not fit their rule.
SourcePtr join(const SourcePtr& source, std::span<const MergeRule> rules, std::span<const FusedRule> fused = {});

/// The note for a checkpoint in which that many paths are still per-rank state.
Message advice_on_joining(std::size_t paths);
bool is_advice_on_joining(const Notice& notice);

} // namespace shardscope::ranks
