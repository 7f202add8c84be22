#pragma once

#include "core/run/engine/workers.hpp"

#include <condition_variable>

namespace shardscope {

/// Lets only as many tasks run at once as fit a budget, so that a task's slabs need not shrink as threads are added.
/// Tasks are let in in turn. It must outlive the WorkerMemory that it has admitted.
class MemoryGate {
public:
    explicit MemoryGate(std::uint64_t budget_bytes) : budget_bytes_(budget_bytes), free_bytes_(budget_bytes) {}

    [[nodiscard]] std::uint64_t budget_bytes() const { return budget_bytes_; }

    /// Waits until `memory` may grow to that size. Its buffers are freed unless they are about right, and nobody waits.
    void admit(WorkerMemory& memory, std::uint64_t size_bytes);

private:
    std::uint64_t budget_bytes_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::uint64_t free_bytes_;
    std::atomic<std::uint64_t> next_turn_ = 0;
    std::atomic<std::uint64_t> current_turn_ = 0;
};

} // namespace shardscope
