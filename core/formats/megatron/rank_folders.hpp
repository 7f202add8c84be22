#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/source.hpp"

#include <optional>

namespace shardscope::megatron {

inline constexpr const char* rank_file_name = "model_optim_rng.pt";

/// The sizes of the three ways in which a model is cut. Ranks count through stages, then experts, then tensor ranks.
struct Grid {
    int stages = 1;
    int expert_ranks = 1;
    int tensor_ranks = 1;

    [[nodiscard]] int ranks() const { return stages * expert_ranks * tensor_ranks; }
    [[nodiscard]] int stage_of(int rank) const { return rank / (expert_ranks * tensor_ranks); }
    [[nodiscard]] int expert_rank_of(int rank) const { return rank / tensor_ranks % expert_ranks; }
    [[nodiscard]] int tensor_rank_of(int rank) const { return rank % tensor_ranks; }
    [[nodiscard]] Mesh mesh() const;
    /// Such as "mp_rank_01_003".
    [[nodiscard]] std::string folder_name(int rank) const;

    bool operator==(const Grid&) const = default;
};

struct RankFolders {
    Location folder;
    Grid grid;
    /// By rank.
    std::vector<SourcePtr> files;
};

bool is_rank_folder_name(const std::string& name);

/// Null unless that is the path of a value.
const Value* value_at(const Checkpoint& file, std::string_view path);
std::optional<std::int64_t> integer_at(const Checkpoint& file, std::string_view path);

/// Nothing unless the files have Megatron's `args` and a layout that is known. Throws if a rank is missing, does not
/// open, or is of another save.
std::optional<RankFolders> open_rank_folders(const Probe& folder);

/// Throws Missing if there is no such file.
SourcePtr open_torch_file(const Location& file);

} // namespace shardscope::megatron
