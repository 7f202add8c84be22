#pragma once

#include "core/run/leaf_walk.hpp"

namespace shardscope {

/// Throws Conflict unless all PlanEntry::equal_copies are equal to their origins.
void require_equal_copies(const Plan& plan, std::span<const Source* const> sources, Workers& workers);

/// Throws Corrupt unless `result` has the plan's target leaves, with the bytes that the sources give for them.
void require_result_matches(const Plan& plan, std::span<const Source* const> sources, const Source& result,
                            Workers& workers);

} // namespace shardscope
