#pragma once

#include "core/plan/plan.hpp"
#include "core/view/plan/rank_bins.hpp"

namespace shardscope {

/// The bytes that each new rank loads, replicas included, by the saved rank that they come from: the rank of the same
/// number if it saved them, and otherwise the lowest one that did.
struct Traffic {
    RankBins saved{1};
    RankBins wanted{1};
    /// A row of wanted bins for each saved bin.
    std::vector<std::uint64_t> bytes{0};
    std::uint64_t staying_bytes = 0;
    std::uint64_t moving_bytes = 0;
    /// The most saved shards that one new shard reads through one piece.
    std::size_t widest_fan_in = 0;
    /// Set if a transposed or reshaped piece was spread over its ranks in proportion to their bytes.
    bool is_estimate = false;

    [[nodiscard]] std::uint64_t at(int saved_bin, int wanted_bin) const;
};

/// Leaves out what is unsound in the plan. Tensors of one shape and one pair of layouts are worked out once.
Traffic traffic_of(const Plan& plan, std::span<const Checkpoint* const> sources);

/// "1 MiB stays on its rank and 3 MiB moves; a new shard reads at most 2 saved shards"
std::string describe(const Traffic& traffic);

/// "Saved rank 2 → new rank 1: 512 KiB"
std::string describe(const Traffic& traffic, int saved_bin, int wanted_bin);

} // namespace shardscope
