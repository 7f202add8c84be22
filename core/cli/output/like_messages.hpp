#pragma once

#include "core/cli/output/folding.hpp"
#include "core/model/message.hpp"

#include <span>
#include <vector>

namespace shardscope::cli {

struct LikeNotices {
    /// The first of them, which goes on to name the leaves of the others.
    Notice notice;
    std::size_t count = 1;
};

/// Groups those that say one thing of several leaves, or that have one cause in one file, in the order of their first.
/// Only facts and parts decide. With Folding::all, each is its own group.
std::vector<LikeNotices> group_notices(std::span<const Notice> notices, const Folding& folding);

} // namespace shardscope::cli
