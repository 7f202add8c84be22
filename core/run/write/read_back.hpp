#pragma once

#include "core/run/engine/leaf_walk.hpp"
#include "core/run/write/shares.hpp"

namespace shardscope {

/// Whether the leaf is `value`, as nearly as its format can say so: some store a number as a tensor.
bool holds_value(const Source& source, std::size_t leaf, const Value& value);

/// Throws Conflict unless all PlanEntry::equal_copies are equal to their origins. Of several `members`, each
/// compares some.
void require_equal_copies(const Plan& plan, std::span<const Source* const> sources, Workers& workers, int member = 0,
                          int members = 1);

/// Throws Corrupt unless `result` has the plan's target leaves, with the bytes that the sources give for them.
/// Bytes are compared only in what `regions_of` gives for a target leaf. The caller begins the phase.
void require_result_matches(const Plan& plan, std::span<const Source* const> sources, const Source& result,
                            Workers& workers, const std::function<std::vector<Region>(std::size_t leaf)>& regions_of);

} // namespace shardscope
