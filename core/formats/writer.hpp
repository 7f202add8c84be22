#pragma once

#include "core/model/box_index.hpp"
#include "core/model/checkpoint.hpp"

#include <filesystem>
#include <functional>
#include <span>

namespace shardscope {

/// What a writer may need beside its target.
struct WriterContext {
    /// To be called now and then during long steps. It throws to cancel them.
    std::function<void()> poll;
    /// The first bytes of an opaque leaf, for a format that must understand them to lay its files out.
    std::function<std::string(std::size_t leaf, std::uint64_t size_bytes)> read_start;
    /// Checkpoint::location of the first source, beside which files that belong with the weights may lie.
    std::filesystem::path source_location;
    std::optional<std::uint64_t> max_shard_bytes;
};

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

    /// Sentences for the job's result, after finish().
    [[nodiscard]] virtual std::vector<std::string> remarks() const { return {}; }
};

} // namespace shardscope
