#pragma once

#include "core/plan/resolve/resolve.hpp"
#include "core/state/id_table_leaves.hpp"

namespace shardscope {

/// The number of the last rule that names the table, by its name or by the path of its ids.
std::optional<std::int64_t> id_setting(const std::vector<IdTableRule>& rules, const Checkpoint& checkpoint,
                                       const IdTableLeaves& table);

/// Keeps id tables from being sliced like other tensors. Across a change of world, one that its source has not
/// rerouted is a conflict; its tensors are always cut by rows, as TorchRec cuts them. `sources` exclude a wanted tree.
void guard_id_tables(Resolution& resolution, std::span<const Checkpoint* const> sources, const Recipe& recipe);

} // namespace shardscope
