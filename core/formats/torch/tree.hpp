#pragma once

#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/torch/saved_file.hpp"

namespace shardscope::torch {

inline constexpr int max_tree_depth = 200;

/// graft(), for a file that is already open.
void graft(SourceBuilder& builder, SavedFile& file, const std::optional<std::string>& path, std::optional<int> rank);

/// The same, but it adds nothing, and gives false, if the tree has only plain values.
bool graft_if_it_has_data(SourceBuilder& builder, SavedFile& file, const std::string& path);

} // namespace shardscope::torch
