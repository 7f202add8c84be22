#pragma once

#include "core/view/plan/plan_preview.hpp"

namespace shardscope {

/// An outline as one rank of the new world sees it.
struct RankLens {
    /// For each node: whether the rank has that leaf, and the bytes that it loads at or below it.
    std::vector<bool> held;
    std::vector<std::uint64_t> size_bytes;
    /// For each node that is a tensor, the rank's boxes: "[0:4, 0:8] + [16:18, 0:8]".
    std::vector<std::string> portions;
    /// "New rank 5 (dp 1, tp 1) has 40 leaves and loads 2 MiB"
    std::string summary;
};

/// Throws Usage for a rank outside the plan's mesh, and Corrupt for a plan with an invalid layout.
RankLens rank_lens(const Outline& outline, const PlanPreview& preview, int rank);

} // namespace shardscope
