#pragma once

#include "core/model/slabs.hpp"
#include "core/run/engine/leaf_walk.hpp"
#include "core/run/engine/piece_reader.hpp"

namespace shardscope {

/// What the tensors of one walk share.
struct WalkContext {
    Workers& workers;
    std::span<const Source* const> sources;
    SharedReaders& shared;
    /// A thread may hold a few buffers of this size.
    std::size_t buffer_bytes;
    /// A task has more only if one slab does.
    std::uint64_t task_bytes;
};

/// A tensor that is being read. It is cut into tasks, each a box that one thread walks slab by slab.
class ActiveLeaf {
public:
    /// `context` must outlive this.
    ActiveLeaf(const WalkContext& context, LeafWalk walk);

    /// The next box to walk, if any is left. Must not be called from two threads at once.
    std::optional<Box> next_task();

    [[nodiscard]] std::uint64_t size_bytes(const Box& task) const { return task.element_count() * item_bytes_; }
    void forecast(const Box& task, ReadForecast& out) const;

    void run(const Box& task, WorkerMemory& memory);

private:
    /// As PieceReader::seam_from, for both tensors.
    [[nodiscard]] std::optional<std::int64_t> seam_from(std::int64_t wanted) const;
    [[nodiscard]] std::int64_t choose_slab_elements() const;
    void guarded(const std::function<void()>& body);

    const WalkContext& context_;
    LeafWalk walk_;
    std::size_t item_bytes_;
    /// All that is to be read.
    Box whole_;
    std::optional<PieceReader> reader_;
    std::optional<PieceReader> beside_;
    std::int64_t slab_elements_ = 1;
    std::int64_t task_elements_ = 1;
    std::optional<SlabWalker> tasks_;
    std::int64_t next_row_ = whole_.dimensions() == 0 ? 0 : whole_.offset[0];
    std::atomic<std::int64_t> elements_left_;
    std::atomic<bool> damaged_ = false;
};

} // namespace shardscope
