#pragma once

#include "core/plan/checker.hpp"

namespace shardscope {

/// "Ranks load 1.9 GiB to 2.2 GiB each; rank 0 the most, 1.10 times the mean", with the fit under a limit.
std::string describe_load(const CheckReport& report);

/// "Writes 13.2 GiB; 80 GiB is free there"
std::string describe_disk(const CheckReport& report);

} // namespace shardscope
