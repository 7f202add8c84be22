#pragma once

#include "core/formats/source.hpp"
#include "core/model/fused_rule.hpp"
#include "core/model/merge_rule.hpp"

#include <filesystem>

namespace shardscope {

struct OpenOptions {
    /// How to join per-rank state. With any rule, one rank's file stands for those of all the ranks.
    std::vector<MergeRule> merge;
    /// Dimensions of which each rank saved its piece of several parts. Used only with `merge`.
    std::vector<FusedRule> fused;
    /// Opens all the members of a training step as one tree, each under a top key, and not only its model.
    bool step = false;
};

/// Opens whatever checkpoint `path` is, is part of, or holds, reading metadata only. The format is told by content.
/// Of a run's steps, the latest finished one is opened; Checkpoint::notes tell of every such choice.
/// A damaged checkpoint whose tree is readable opens, with Leaf::damage set where it applies.
SourcePtr open_checkpoint(const std::filesystem::path& path, const OpenOptions& options = {});

} // namespace shardscope
