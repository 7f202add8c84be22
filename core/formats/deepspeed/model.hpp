#pragma once

#include "core/formats/deepspeed/groups.hpp"

namespace shardscope::deepspeed {

/// A parameter that is stored in partitions.
struct Weight {
    Placement placement;
    FlatBufferPtr buffer;
};

using Weights = std::map<std::string, Weight, std::less<>>;

/// Stage 3: the frozen parameters, of which each rank's model file holds a run. `first` is rank 0's.
Weights read_frozen(const FileSet& set, StateFiles& files, torch::SavedFile& first, int ranks);

/// Adds `model`, in the order of the module's state_dict. What no optimizer holds comes from `tree`, which is that of
/// `file`, in the dtype that it was saved in.
void add_model(SourceBuilder& builder, PieceJoiner& joiner, const torch::SavedFile& file, SavedTree& tree,
               Weights weights, int stage);

} // namespace shardscope::deepspeed
