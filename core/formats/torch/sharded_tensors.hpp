#pragma once

#include "core/formats/torch/tensors.hpp"

/// The tensors in one rank's torch.save that say where their pieces belong: DTensor and ShardedTensor.
namespace shardscope::torch {

struct RankShards {
    /// "DTensor" or "ShardedTensor".
    const char* class_name = nullptr;
    TensorType type;
    std::vector<std::pair<Box, DenseTensor>> pieces;
    /// Set if the pieces cannot be placed, or do not fit their places.
    Message damage;

    /// The job that saved it had at least so many ranks.
    std::int64_t least_ranks = 0;

    // Of a DTensor.
    /// The axes are called "ranks", "ranks1" and so on unless they have names.
    std::vector<MeshAxis> mesh;
    /// Its rank's position on the mesh, counted row by row. Absent if the rank is not on it.
    std::optional<int> position;
    /// How it is cut on that mesh.
    Layout rule;
    /// Whether `rule` cuts each dimension in the order of the axes, as plain Shard placements do.
    bool is_in_mesh_order = true;
};

/// Nothing if `node` is neither.
std::optional<RankShards> rank_shards(SavedFile& file, pickle::Node node);

/// What DTensorForm needs to pickle others like the DTensor `node`, for the release of torch that saved it.
std::string dtensor_form_of(pickle::Node node);

} // namespace shardscope::torch
