#pragma once

#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/probe.hpp"

/// Files written by torch.save in any of its forms, by torch.jit.save and torch.export.save, and plain pickles.
namespace shardscope::torch {

SourcePtr try_open(const Probe& probe);

/// torch's first format, which is a tar, and exported programs.
SourcePtr try_open_rare(const Probe& probe);

/// A pickle of arrays, as pickle.dump and paddle.save write one.
SourcePtr try_open_pickle(const Probe& probe);

/// Adds the tree of the torch.save in `file`, which may be a range of a larger file, to `builder`: leaves, and the
/// NodeInfo of containers. Its top becomes the node at `path` (escaped), whose NodeInfo::key is kept, or the root if
/// there is no path. With `rank`, every leaf is per-rank state. If it throws, nothing was added.
void graft(SourceBuilder& builder, const ByteSourcePtr& file, const std::optional<std::string>& path,
           std::optional<int> rank = {});

struct SavedTensor {
    TensorType type;
    /// Its strides are spelt out, and have been checked against its bytes.
    Chunk chunk;
    /// For StoredTensor::sequential.
    bool sequential = false;
};

/// The one dense tensor that the torch.save in `file` holds. Throws Corrupt if it holds anything else.
SavedTensor read_single_tensor(const ByteSourcePtr& file);

} // namespace shardscope::torch
