#pragma once

#include "core/plan/resolve/draft.hpp"

#include <span>

namespace shardscope {

/// What a recipe means for these sources, with no geometry: which leaves the result has, which saved leaves they stand
/// for, and by which rule each is laid out. The planner cuts this into pieces, and the checker holds a plan against it.
struct Resolution {
    /// The result, but for its leaves.
    Checkpoint frame;
    std::vector<Draft> drafts;
    std::vector<Notice> notices;
    /// The problems that belong to no one draft.
    std::vector<Problem> problems;
};

/// `sources` are as Plan::sources. The drafts point into them and into the recipe. Throws Usage for a recipe that is
/// wrong in itself.
Resolution resolve(std::span<const Checkpoint* const> sources, const Recipe& recipe);

/// Only the first stage of that: what the naming_rules of `recipe` make of its first source.
Resolution resolve_names(const Checkpoint& source, const Recipe& recipe);

} // namespace shardscope
