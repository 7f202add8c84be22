#pragma once

#include "core/plan/checker.hpp"

namespace shardscope {

/// "Ranks load 1.9 GiB to 2.2 GiB each; rank 0 the most, 1.10 times the mean", with the fit under a limit.
std::string describe_load(const CheckReport& report);

/// What each rank loads of weights. The rest of CheckReport::rank_bytes is the optimizer's and other training state.
/// Empty unless the plan's layouts have been proved.
std::vector<std::uint64_t> rank_weight_bytes(const Plan& plan, const CheckReport& report);

/// describe_load and, if there are both, how much of the fullest rank's load is weights and how much the optimizer's.
std::string describe_load(const Plan& plan, const CheckReport& report);

/// "Writes 13.2 GiB; 80 GiB is free there"
std::string describe_disk(const CheckReport& report);

} // namespace shardscope
