#pragma once

#include "core/plan/checker.hpp"

namespace shardscope {

/// The last step of check_plan: adds a problem for each of the report's limits that its byte counts pass.
void check_capacity(CheckReport& report);

} // namespace shardscope
