#pragma once

#include "core/formats/deepspeed/tag.hpp"

namespace shardscope::deepspeed {

/// Stage 3: the frozen parameters, of which each rank's model file holds a run. `first` is rank 0's.
Weights read_frozen(const FileSet& set, StateFiles& files, torch::SavedFile& first, int ranks);

/// The top key, escaped, that a leaf of a ZeRO model file has in the tree. Nothing for the module, for what describes
/// the layout, and for metadata.
std::optional<std::string> key_in_tree(const Leaf& saved);

/// Adds `model`, in the order of the module's state_dict and then of its parts. What no ZeRO optimizer holds has the
/// dtype that it was saved in.
void add_model(SourceBuilder& builder, PieceJoiner& joiner, const Tag& tag);

} // namespace shardscope::deepspeed
