#pragma once

#include "core/model/kernels/buffer.hpp"
#include "core/run/progress.hpp"

#include <atomic>
#include <mutex>
#include <string>

namespace shardscope {

/// What one thread reuses from task to task.
struct WorkerMemory {
    Buffer slab;
    Buffer regrouped;
    Buffer uncast;
    Buffer scratch;
    /// The bytes that a MemoryGate has granted for them, which go back with this.
    std::shared_ptr<const std::uint64_t> admitted;
};

/// Runs tasks on a few threads within a memory budget, and carries their progress and their cancelling.
class Workers {
public:
    using Task = std::function<void(WorkerMemory&)>;

    /// Throws Usage for a budget below 1 MiB. `options` must outlive this. `reserved_bytes` of the budget are for
    /// others.
    explicit Workers(const WorkOptions& options, std::uint64_t reserved_bytes = 0);

    [[nodiscard]] std::uint64_t memory_bytes() const { return memory_bytes_; }

    [[nodiscard]] unsigned threads() const { return threads_; }

    /// Where tensors may be spilled, unless TMPDIR is set; empty for /tmp.
    [[nodiscard]] const std::string& spill_folder() const { return spill_folder_; }
    void set_spill_folder(std::string folder) { spill_folder_ = std::move(folder); }

    /// Where no MemoryGate is used, a thread may hold a few buffers of this size.
    [[nodiscard]] std::size_t buffer_bytes() const { return buffer_bytes_; }

    void begin(Phase phase, std::uint64_t total_bytes);

    /// Reports more bytes done, and polls.
    void advance(std::uint64_t bytes);

    /// Throws Cancelled if a stop was requested, or another task has failed.
    void poll() const;

    /// Runs the tasks that `next`, which is never called twice at once, gives until it gives an empty one.
    /// Threads are started as tasks come. Throws the first failure once all threads have stopped.
    void run(const std::function<Task()>& next);

private:
    /// Needs the lock.
    void report();

    const WorkOptions& options_;
    std::uint64_t memory_bytes_;
    unsigned threads_;
    std::size_t buffer_bytes_;
    std::string spill_folder_;
    std::atomic<std::uint64_t> done_bytes_ = 0;
    std::mutex progress_mutex_;
    Progress progress_;
    std::atomic<bool> failed_ = false;
};

} // namespace shardscope
