#pragma once

#include "core/formats/deepspeed/file_set.hpp"
#include "core/formats/deepspeed/flat.hpp"
#include "core/formats/deepspeed/state_file.hpp"
#include "core/model/message.hpp"

namespace shardscope::deepspeed {

struct Parameter {
    std::string name;
    Placement placement;
    /// Stages 1 and 2: where it starts in the partitions put end to end, and the padding that follows it.
    std::int64_t begin = 0;
    std::int64_t padding = 0;
};

/// One entry of the optimizer's state for a Group.
struct State {
    std::string key;
    /// Set for a moment, which has a value for each weight.
    FlatBufferPtr moment;
    /// Set for state that cannot be told apart by parameter. With neither, it is a scalar, such as the step.
    Message damage;
    /// Only for `momentum_key`: what each rank has, whether or not it fits the weights.
    FlatBuffer as_saved;
    /// By parameter, for a moment that does not lie as the weights do.
    std::vector<Placement> placements;
};

/// Parameters that share flat buffers: a parameter group in stages 1 and 2, and a sub-group in stage 3.
struct Group {
    std::vector<Parameter> parameters;
    FlatBufferPtr weights;
    std::vector<State> states;
    /// Of those states in rank 0's file.
    std::string state_path;
    /// Its position in the files. The ranks that hold other experts have another Group at the same position.
    std::size_t number = 0;
    int expert_rank = 0;
    int expert_ranks = 1;
    /// Whether each rank's "momentum_buffer" holds the whole of every parameter that touches its partition.
    bool has_whole_momentum = false;
};

/// What rank 0's optimizer file says of the whole checkpoint.
struct Scheme {
    int stage = 0;
    int ranks = 0;
    /// The keys, in "optimizer_state_dict", of the fp32 weights and of the wrapped optimizer's state.
    std::string_view weights_key;
    std::string_view inner_key;
    /// By group, the ranks that it is partitioned over. Empty unless groups of experts have fewer than all.
    std::vector<std::int64_t> partition_counts;

    bool operator==(const Scheme&) const = default;
};

inline constexpr std::string_view zero_key = "optimizer_state_dict";

inline constexpr std::string_view momentum_key = "momentum_buffer";

/// How the ranks of one FileSet are numbered.
struct RankOrder {
    /// Set in a pipeline: the number, among all ranks, of this stage's first.
    std::optional<int> first;
    /// Whether neighbouring ranks hold the same experts.
    bool is_data_before_experts = false;
};

/// Refuses the expert parallelism of stage 3.
Scheme scheme_of(const torch::SavedFile& optimizer_file, const Location& folder);

/// The flat buffers of all ranks, in groups that have no parameters yet. `first` is rank 0's optimizer file.
std::vector<Group> read_groups(const FileSet& set, StateFiles& files, torch::SavedFile& first, const Scheme& scheme,
                               const RankOrder& order);

/// Finds the parameters that `model_file` lists. Throws Corrupt unless they fill the buffers.
void place_parameters(std::vector<Group>& groups, const torch::SavedFile& model_file,
                      const torch::SavedFile& optimizer_file, const Scheme& scheme);

/// Sets Group::has_whole_momentum, and places that moment if each rank's has the length that follows.
void place_whole_momentum(Group& group);

/// Validates it too.
Shape shape_in(pickle::Node node);

} // namespace shardscope::deepspeed
