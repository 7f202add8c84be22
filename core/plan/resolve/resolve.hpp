#pragma once

#include "core/plan/resolve/draft.hpp"

#include <span>

namespace shardscope {

/// What a recipe means for these sources, with no geometry: which leaves the result has, and which saved leaves they
/// stand for. The planner cuts this into pieces and layouts, and the checker holds a plan against it.
struct Resolution {
    /// The result, but for its leaves.
    Checkpoint frame;
    std::vector<Draft> drafts;
    std::vector<std::string> warnings;
    /// Those that belong to no one draft.
    std::vector<Problem> problems;
};

/// `sources` are as Plan::sources. The drafts point into them and into the recipe. Throws Usage for a recipe that is
/// wrong in itself.
Resolution resolve(std::span<const Checkpoint* const> sources, const Recipe& recipe);

} // namespace shardscope
