#pragma once

#include "core/plan/plan.hpp"

#include <span>

namespace shardscope {

struct CheckLimits {
    /// What one rank of the new world can hold.
    std::optional<std::uint64_t> rank_memory_bytes;
    /// Where the job will write.
    std::optional<std::uint64_t> free_disk_bytes;
};

struct CheckReport {
    /// The planner's own problems and then the checker's. The plan is proved if there are none.
    std::vector<Problem> problems;
    /// What each rank of the new world loads, replicas included.
    std::vector<std::uint64_t> rank_bytes;
    /// What the job writes: each element once.
    std::uint64_t disk_bytes = 0;
    CheckLimits limits;

    [[nodiscard]] bool passed() const { return problems.empty(); }

    /// The fullest rank against the mean: 1 is even.
    [[nodiscard]] double imbalance() const;
};

/// Proves, from the metadata of the sources and the plan's recipe, that every target element is written exactly once,
/// from the right element of a saved shard, with the right type, and that nothing saved is dropped unasked.
/// It trusts nothing else in the plan, and shares no geometry with the planner beyond Box. It reads no file.
CheckReport check_plan(const Plan& plan, std::span<const Checkpoint* const> sources, const CheckLimits& limits = {});

/// "Every element is written exactly once, from the right source", or how many problems there are.
std::string verdict_of(const CheckReport& report);

} // namespace shardscope
