#pragma once

#include "core/model/checkpoint.hpp"
#include <functional>

namespace shardscope {

/// The Checkpoint::format of a step whose members each lie under a top key.
inline constexpr std::string_view step_format = "step";
/// The Recipe::format that writes a checkpoint as it was saved.
inline constexpr std::string_view same_format = "same";
/// The Checkpoint::format of one file for each rank.
inline constexpr std::string_view ranks_format = "ranks";

/// In Leaf::hints of a tensor whose pieces said where they belong: "DTensor" or "ShardedTensor".
inline constexpr const char* sharded_class_hint = "torch.sharded";

/// One checkpoint among the files of a training step, such as its weights or its optimizer.
struct StepMember {
    enum class Role : std::uint8_t {
        Model,
        Optimizer,
        State, ///< A scheduler, random state, counters or settings.
    };

    /// The path of its tree in that of the step. Empty if its tree is the step's own.
    std::string key;
    Role role = Role::State;
    /// Its file or folder, from the step's folder; empty for that folder itself. For the files of several ranks, it has
    /// "{rank}" and perhaps "{world}" in place of their numbers.
    std::string name;
    /// The name of a lone rank's file, if that has no number.
    std::string name_on_one_rank;
    /// The digits that a rank's number is padded to.
    std::size_t rank_digits = 1;
    /// The files and folders that it was read from, from the step's folder.
    std::vector<std::string> files;

    /// The Checkpoint::format that it was read as. Empty if it could not be opened.
    std::string format;
    /// Whether it has no ranks, so that it stays whole on any mesh.
    bool is_whole = true;
    /// Whether a changed tree can be written in its form.
    bool can_be_written = false;
    bool has_checksums = false;
    std::vector<std::pair<std::string, Value>> metadata;

    /// In a plan's target: nothing in it changes, so its files are copied.
    bool is_copied = false;

    [[nodiscard]] bool has_rank_files() const { return name.find("{rank}") != std::string::npos; }
    [[nodiscard]] std::string file_of_rank(int rank, int world) const;
    /// "optimizer.pt", or "rng_state_*.pth" for the files of several ranks.
    [[nodiscard]] std::string label() const;
};

/// What a step consists of, as plain data.
struct StepContents {
    /// As in "a step of Megatron".
    std::string trainer;
    std::string folder;
    /// The model comes first.
    std::vector<StepMember> members;
    /// The other files and folders, from `folder`.
    std::vector<std::string> companions;
    /// Why its trainer could not resume from it, beside the damage of its leaves.
    std::vector<Message> faults;

    /// The position of the member that a leaf with that path belongs to.
    [[nodiscard]] std::optional<std::size_t> member_with(std::string_view path) const;
};

/// The part of a step's tree that one member holds, as a checkpoint of the member's own format.
struct MemberTree {
    Checkpoint tree;
    /// For each of its leaves, the position in the step's.
    std::vector<std::size_t> positions;
};

/// `step` must have its StepContents. A member that a plan leaves out whole has no leaves.
MemberTree member_tree(const Checkpoint& step, std::size_t member);

/// Puts every path in `tree` through `move`: those of its leaves and nodes, and those that ties and references name.
/// The top is passed as an empty path.
void move_paths(Checkpoint& tree, const std::function<std::string(const std::string&)>& move);

} // namespace shardscope
