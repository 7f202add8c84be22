#pragma once

#include "core/plan/planner.hpp"
#include "core/plan/resolve/packed.hpp"

namespace shardscope {

/// make_plan, but a strided rule stays one piece, which then has a view. Programs that read a plan's pieces need not
/// know of views, so they do not get this. `kept`, if given, gets what the recipe resolved to, for the check.
Plan make_compact_plan(std::span<const Checkpoint* const> sources, const Recipe& recipe,
                       std::optional<PackedResolution>* kept = nullptr);

} // namespace shardscope
