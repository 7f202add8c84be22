#pragma once

#include "core/formats/source.hpp"
#include "core/plan/plan.hpp"
#include "core/run/progress.hpp"

namespace shardscope {

/// Reads all that `plan` needs of the first of its sources, and plans again with a Skip mark for each damaged leaf. The
/// warnings name each fault and each new Placeholder, whose entry has the reason "damaged". Throws Corrupt if nothing
/// would be left.
Plan skipping_damage(Plan plan, const std::vector<SourcePtr>& sources, const WorkOptions& options = {});

} // namespace shardscope
