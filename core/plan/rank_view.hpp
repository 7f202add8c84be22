#pragma once

#include "core/plan/plan.hpp"

#include <span>

namespace shardscope {

/// A box of a saved shard, and the box of the target leaf that it fills or, if it is transposed or reshaped, goes into.
struct Transfer {
    LeafRef origin;
    /// The lowest saved rank that holds it.
    int from_rank = 0;
    Box from;
    Box to;

    bool operator==(const Transfer&) const = default;
};

/// What one box of an entry's target leaf is filled from. `sources` are those of Plan::sources.
std::vector<Transfer> transfers_into(const PlanEntry& entry, const Box& box,
                                     std::span<const Checkpoint* const> sources);

struct RankLeaf {
    /// Position in Plan::entries.
    std::size_t entry = 0;
    /// What the rank holds of a tensor, in local order; a value has none.
    std::vector<Box> boxes;
};

/// The checkpoint as one rank of the new world sees it: its own per-rank state, the replicated leaves, and its
/// portion of the sharded ones, whether or not it saved them.
struct RankManifest {
    /// Only the leaves that the rank has, with all the containers above them.
    Checkpoint tree;
    /// For each of tree.leaves.
    std::vector<RankLeaf> portions;
    /// Of the data that it loads.
    std::uint64_t size_bytes = 0;
};

/// Throws Usage for a rank outside the plan's mesh.
RankManifest rank_manifest(const Plan& plan, int rank);

} // namespace shardscope
