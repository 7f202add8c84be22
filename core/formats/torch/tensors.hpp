#pragma once

#include "core/formats/torch/saved_file.hpp"
#include "core/formats/torch/torch.hpp"
#include "core/model/message.hpp"

/// The calls by which a pickle rebuilds tensors.
namespace shardscope::torch {

/// Of the line that starts an opaque leaf.
inline constexpr std::size_t max_description_bytes = std::size_t{1} << 20U;

struct DenseTensor {
    /// The chunk has no bytes if there is damage.
    SavedTensor saved;
    Message damage;
    bool conjugated = false;
    bool negated = false;
    Hints hints;
    /// Python attributes that were set on it.
    std::optional<pickle::Node> attributes;
    /// The class of a subclass that held it, and that is left out.
    std::string_view wrapper;
    /// Of its whole storage; 0 if none is recorded.
    std::uint32_t storage_crc = 0;
};

/// The strided tensor, parameter or bare storage that `node` stands for; nothing if it is something else.
std::optional<DenseTensor> dense_tensor(SavedFile& file, pickle::Node node);

struct OpaqueTensor {
    /// Lacks its path.
    Leaf leaf;
    StoredTensor stored;
    /// How much of it is held in memory.
    std::size_t description_bytes = 0;
};

/// The sparse, quantised, nested or meta tensor, or tensor of an unknown dtype, that `node` stands for; nothing if it
/// is something else. Ask dense_tensor first.
std::optional<OpaqueTensor> opaque_tensor(SavedFile& file, pickle::Node node);

} // namespace shardscope::torch
