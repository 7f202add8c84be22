#pragma once

#include "core/model/checkpoint.hpp"
#include "core/model/merge_rule.hpp"

#include <span>

namespace shardscope::ranks {

/// The positions of the per-rank leaves that share a path, by rising rank. Never empty.
using Pieces = std::vector<std::size_t>;

/// Groups the per-rank leaves by path, in the order in which the paths first appear.
std::vector<Pieces> pieces_by_path(const Checkpoint& checkpoint);

/// What `rules` say of each of `paths`. Throws Usage for a pattern that matches nothing or a preset that does not fit.
std::vector<Joining> joinings_of(const Checkpoint& checkpoint, std::span<const Pieces> paths,
                                 std::span<const MergeRule> rules);

/// The type of the whole: absent for a value, or if damage hides it. `joining` must not be PerRank. Throws Usage, with
/// the reason alone, if the pieces cannot be joined that way.
std::optional<TensorType> joined_type(const Checkpoint& checkpoint, const Pieces& pieces, const Joining& joining);

} // namespace shardscope::ranks
