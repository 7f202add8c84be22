#pragma once

#include "core/formats/discover/companions.hpp"
#include "core/model/box_index.hpp"
#include "core/model/checkpoint.hpp"
#include "core/model/step_contents.hpp"
#include "core/storage/location.hpp"

#include <functional>
#include <span>

namespace shardscope {

/// A writer's place among those of several processes, which fill one folder together.
struct WriterShare {
    /// Whether this writer writes the index and every other file that holds no data.
    bool leads = true;
    /// Random, and the same for all the writers of one job.
    std::string id;
    /// Takes the sizes of the data files, with those that hold neighbouring data next to each other, and says which of
    /// them are this writer's. To be called once, and alike by all, unless the format is Division::None.
    std::function<std::vector<bool>(std::span<const std::uint64_t> file_bytes)> claim;
};

/// What a writer may need beside its target.
struct WriterContext {
    /// To be called now and then during long steps. It throws to cancel them.
    std::function<void()> poll;
    /// The first bytes of an opaque leaf, for a format that must understand them to lay its files out.
    std::function<std::string(std::size_t leaf, std::uint64_t size_bytes)> read_start;
    /// What lies beside the first source, which tells a model's folder how to name its weights.
    Neighbours source;
    std::optional<std::uint64_t> max_shard_bytes;
    WriterShare share;
    /// Set for the writer of one member of a step: that member, and the folder of the step that it was read from.
    const StepMember* member = nullptr;
    Location saved_step;
    /// Set if the files are written beside those that they replace, and so must have other names.
    bool writes_beside_old = false;
};

/// Writes one checkpoint under a staged path. The executor gives it every byte of its boxes exactly once, in any order;
/// syncing and publishing are not its concern.
class CheckpointWriter {
public:
    CheckpointWriter() = default;
    CheckpointWriter(const CheckpointWriter&) = delete;
    CheckpointWriter& operator=(const CheckpointWriter&) = delete;
    virtual ~CheckpointWriter() = default;

    /// The boxes in which a leaf with data is stored. They may repeat elements, or leave the leaf out.
    [[nodiscard]] virtual const BoxIndex& stored_boxes(std::size_t leaf) const = 0;

    /// Whether that box is in a file that this writer has claimed.
    [[nodiscard]] virtual bool owns(std::size_t /*leaf*/, std::size_t /*box*/) const { return true; }

    /// A number for the file that holds that box. Threads are spread over the files, and a distant store is
    /// written a few files at a time, in this order.
    [[nodiscard]] virtual std::size_t file_of(std::size_t /*leaf*/, std::size_t /*box*/) const { return 0; }

    /// Takes whole elements of one of its boxes, at `offset_bytes` of its C order. Called from several threads.
    virtual void write(std::size_t leaf, std::size_t box, std::uint64_t offset_bytes,
                       std::span<const std::byte> bytes) = 0;

    /// Completes its data files, after the last write.
    virtual void finish() = 0;

    /// The data files that it has claimed, which its own machine must sync.
    [[nodiscard]] virtual std::vector<Location> own_files() const { return {}; }

    /// What the leading writer needs to know about own_files(), after finish().
    [[nodiscard]] virtual std::string receipt() const { return {}; }

    /// Completes the checkpoint. Called on the leading writer once all have finished, with the receipts of all.
    virtual void write_index(std::span<const std::string> /*receipts*/) {}

    /// For the job's result, after finish().
    [[nodiscard]] virtual std::vector<Notice> notices() const { return {}; }
};

} // namespace shardscope
