#pragma once

#include "core/model/box_index.hpp"
#include "core/model/checkpoint.hpp"

#include <span>

namespace shardscope {

/// Writes one checkpoint under a staged path. The executor gives it every stored byte exactly once, in any order;
/// syncing and publishing are not its concern.
class CheckpointWriter {
public:
    CheckpointWriter() = default;
    CheckpointWriter(const CheckpointWriter&) = delete;
    CheckpointWriter& operator=(const CheckpointWriter&) = delete;
    virtual ~CheckpointWriter() = default;

    /// The boxes in which a leaf with data is stored. They may repeat elements, or leave the leaf out.
    [[nodiscard]] virtual const BoxIndex& stored_boxes(std::size_t leaf) const = 0;

    /// Takes whole elements of one of those boxes, at `offset_bytes` of its C order. Called from several threads.
    virtual void write(std::size_t leaf, std::size_t box, std::uint64_t offset_bytes,
                       std::span<const std::byte> bytes) = 0;

    /// Completes the files, after the last write.
    virtual void finish() = 0;
};

} // namespace shardscope
