#pragma once

#include "core/model/message.hpp"

#include <map>

namespace shardscope {

/// What became of one id table when its source was rerouted.
struct ReroutedTable {
    /// The number of ranks that its ids are now routed for. Absent if a conflict stopped it.
    std::optional<int> ranks;
    /// Each reads on from "the id table 'name': ".
    std::vector<Notice> notices;
};

/// Checkpoint::rerouted: what a rerouted source tells the planner.
struct ReroutedTables {
    /// By IdTableLeaves::ids.
    std::map<std::size_t, ReroutedTable> by_ids;
};

} // namespace shardscope
