#pragma once

#include "core/run/prepared_plan.hpp"

namespace shardscope {

/// What the plan would write, read straight from its sources. `values` follow its leaves. Throws as a job would before
/// it writes anything.
SourcePtr planned_source(const PreparedPlan& prepared, const WorkOptions& work, std::span<const Leaf> values = {});

} // namespace shardscope
