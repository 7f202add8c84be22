#pragma once

#include "core/formats/deepspeed/file_set.hpp"
#include "core/formats/deepspeed/flat.hpp"
#include "core/formats/deepspeed/state_file.hpp"
#include "core/model/message.hpp"

namespace shardscope::deepspeed {

struct Parameter {
    std::string name;
    Placement placement;
};

/// One entry of the optimizer's state for a Group.
struct State {
    std::string key;
    /// Set for a moment, which has a value for each weight.
    FlatBufferPtr moment;
    /// Set for state that cannot be told apart by parameter. With neither, it is a scalar, such as the step.
    Message damage;
};

/// Parameters that share flat buffers: a parameter group in stages 1 and 2, and a sub-group in stage 3.
struct Group {
    std::vector<Parameter> parameters;
    FlatBufferPtr weights;
    std::vector<State> states;
    /// Of those states in rank 0's file.
    std::string state_path;
};

/// What rank 0's optimizer file says of the whole checkpoint.
struct Scheme {
    int stage = 0;
    int ranks = 0;
    /// The keys, in "optimizer_state_dict", of the fp32 weights and of the wrapped optimizer's state.
    std::string_view weights_key;
    std::string_view inner_key;

    bool operator==(const Scheme&) const = default;
};

inline constexpr std::string_view zero_key = "optimizer_state_dict";

/// Refuses expert parallelism.
Scheme scheme_of(const torch::SavedFile& optimizer_file, const Location& folder);

/// The flat buffers of all ranks, in groups that have no parameters yet. `first` is rank 0's optimizer file.
std::vector<Group> read_groups(const FileSet& set, StateFiles& files, torch::SavedFile& first, const Scheme& scheme);

/// Finds the parameters that `model_file` lists. Throws Corrupt unless they fill the buffers.
void place_parameters(std::vector<Group>& groups, const torch::SavedFile& model_file,
                      const torch::SavedFile& optimizer_file, const Scheme& scheme);

/// Validates it too.
Shape shape_in(pickle::Node node);

} // namespace shardscope::deepspeed
