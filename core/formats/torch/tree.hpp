#pragma once

#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/torch/saved_file.hpp"
#include "core/formats/torch/sharded_tensors.hpp"
#include <unordered_map>

namespace shardscope::torch {

inline constexpr int max_tree_depth = 200;

/// graft(), for a file that is already open.
void graft(SourceBuilder& builder, SavedFile& file, const std::optional<std::string>& path, std::optional<int> rank);

/// The same, but it adds nothing, and gives false, if the tree has only plain values.
bool graft_if_it_has_data(SourceBuilder& builder, SavedFile& file, const std::string& path);

/// What it takes to join one rank's tree to those of the others. Both maps are by path.
struct RankDetails {
    std::unordered_map<std::string, RankShards> sharded;
    /// Of the other tensors: equal for equal elements. Absent if the file has no checksum to tell by.
    std::unordered_map<std::string, std::string> contents;
    /// dtensor_form_of its first DTensor.
    std::string dtensor_form;
};

/// graft() at the root, with a Placeholder for each sharded tensor.
RankDetails graft_rank(SourceBuilder& builder, SavedFile& file);

} // namespace shardscope::torch
