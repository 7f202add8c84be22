#include "core/run/engine/workers.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/local/cores.hpp"
#include "core/storage/remote/waiting.hpp"

#include <algorithm>
#include <array>
#include <thread>

namespace shardscope {
namespace {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;
/// A slab, its regrouped copy, its elements before a cast, and cached blocks.
constexpr std::uint64_t buffers_per_thread = 4;

unsigned thread_count(const WorkOptions& options, std::uint64_t memory_bytes)
{
    // A second thread keeps the disk busy even on one core.
    const unsigned wanted = options.threads != 0 ? options.threads : std::max(usable_cores(), 2U);
    return static_cast<unsigned>(std::clamp<std::uint64_t>(memory_bytes / mebibyte, 1, wanted));
}

} // namespace

std::string_view name_of(Phase phase)
{
    constexpr std::array names{"preparing", "copying", "syncing", "verifying"};
    return names[static_cast<std::size_t>(phase)];
}

Workers::Workers(const WorkOptions& options, std::uint64_t reserved_bytes)
    : options_(options), memory_bytes_(options.memory_bytes - reserved_bytes),
      threads_(thread_count(options, memory_bytes_)), buffer_bytes_(memory_bytes_ / threads_ / buffers_per_thread)
{
    if (options.memory_bytes < mebibyte) {
        fail(ErrorKind::Usage, "a memory budget of {} is too small; give at least 1 MiB",
             format_bytes(options.memory_bytes));
    }
}

void Workers::begin(Phase phase, std::uint64_t total_bytes)
{
    progress_ = {phase, phase == Phase::Syncing ? total_bytes : 0, total_bytes};
    done_bytes_ = progress_.done_bytes;
    report();
    poll();
}

void Workers::advance(std::uint64_t bytes)
{
    done_bytes_ += bytes;
    // No thread waits for another's report: a later one counts its bytes.
    if (const std::unique_lock lock(progress_mutex_, std::try_to_lock); lock) {
        report();
    }
    poll();
}

void Workers::report()
{
    progress_.done_bytes = done_bytes_;
    if (options_.on_progress) {
        options_.on_progress(progress_);
    }
}

void Workers::poll() const
{
    if (failed_ || options_.stop.stop_requested()) {
        throw Error(ErrorKind::Cancelled, "cancelled; nothing was changed");
    }
}

void Workers::run(const std::function<Task()>& next)
{
    std::mutex next_mutex;
    std::exception_ptr failure;
    std::vector<std::jthread> others;
    bool is_over = false;
    std::function<void()> work;
    const auto take = [&] {
        const std::scoped_lock lock(next_mutex);
        poll();
        Task task = is_over ? Task() : next();
        is_over = !task;
        if (task && others.size() + 1 < threads_) {
            others.emplace_back(work);
        }
        return task;
    };
    work = [&] {
        try {
            const remote::PollScope polling([this] { poll(); });
            WorkerMemory memory;
            while (const Task task = take()) {
                task(memory);
            }
        } catch (...) {
            if (!failed_.exchange(true)) {
                failure = std::current_exception();
            }
        }
    };
    work();
    {
        const std::scoped_lock lock(next_mutex);
        is_over = true;
    }
    others.clear();
    if (failure) {
        std::rethrow_exception(failure);
    }
    if (progress_.done_bytes != done_bytes_) {
        report();
    }
}

} // namespace shardscope
