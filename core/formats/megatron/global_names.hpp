#pragma once

#include "core/formats/megatron/rank_folders.hpp"

#include <map>

namespace shardscope::megatron {

/// Layers are numbered from 0 in each stage and in each chunk of a virtual pipeline, and experts from 0 on each rank.
/// This gives them the numbers that they have in the whole model.
class GlobalNames {
public:
    /// Throws Unsupported if the stages' layers do not add up to the model's.
    explicit GlobalNames(const RankFolders& ranks);

    /// `model1/…` becomes `model/…`. A path outside the model stays as it is.
    [[nodiscard]] std::string path_of(const std::string& path, int rank) const;

    /// The place in the pipeline of the part of the model that holds `path`; 0 for a path outside the model.
    [[nodiscard]] std::int64_t depth_of(const std::string& path, int rank) const;

private:
    Grid grid_;
    std::int64_t experts_on_each_rank_;
    /// By the path that leads to a stack of layers, and then by depth.
    std::map<std::string, std::map<std::int64_t, std::int64_t>> first_layers_;
};

} // namespace shardscope::megatron
