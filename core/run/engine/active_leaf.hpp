#pragma once

#include "core/model/slabs.hpp"
#include "core/run/engine/leaf_walk.hpp"
#include "core/run/engine/memory_gate.hpp"
#include "core/run/engine/piece_reader.hpp"

#include <deque>

namespace shardscope {

/// What the tensors of one walk share.
struct WalkContext {
    Workers& workers;
    std::span<const Source* const> sources;
    SharedReaders& shared;
    MemoryGate& gate;
    const SpillSpace& spill_space;
    /// A task has more only if one slab does.
    std::uint64_t task_bytes;
    /// At how many places of a tensor its tasks may run, so that threads write to different files.
    std::size_t lanes;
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
    void choose_slabs();
    void cut_into_lanes();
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
    std::size_t cache_bytes_ = 0;
    /// All that a task needs.
    std::uint64_t task_memory_bytes_ = 0;
    /// They take turns. There are none if the tensor is damaged.
    std::deque<SlabWalker> lanes_;
    std::int64_t next_row_ = whole_.dimensions() == 0 ? 0 : whole_.offset[0];
    std::atomic<std::int64_t> elements_left_;
    std::atomic<bool> damaged_ = false;
};

} // namespace shardscope
