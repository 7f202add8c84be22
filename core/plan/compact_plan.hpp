#pragma once

#include "core/plan/planner.hpp"

namespace shardscope {

/// make_plan, but a strided rule stays one piece, which then has a view. Programs that read a plan's pieces need not
/// know of views, so they do not get this.
Plan make_compact_plan(std::span<const Checkpoint* const> sources, const Recipe& recipe);

} // namespace shardscope
