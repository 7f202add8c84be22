#include "core/run/engine/workers.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/remote/waiting.hpp"

#include <sched.h>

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
    constexpr unsigned most_by_default = 8;
    cpu_set_t allowed;
    const int cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    const unsigned wanted = options.threads != 0 ? options.threads : std::clamp<unsigned>(cores, 2, most_by_default);
    return static_cast<unsigned>(std::clamp<std::uint64_t>(memory_bytes / (buffers_per_thread * mebibyte), 1, wanted));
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
    advance(0);
}

void Workers::advance(std::uint64_t bytes)
{
    if (options_.on_progress) {
        const std::scoped_lock lock(progress_mutex_);
        progress_.done_bytes += bytes;
        options_.on_progress(progress_);
    }
    poll();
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
    const auto take = [&] {
        const std::scoped_lock lock(next_mutex);
        poll();
        return next();
    };
    const auto work = [&] {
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
    {
        std::vector<std::jthread> others;
        for (unsigned i = 1; i < threads_; ++i) {
            others.emplace_back(work);
        }
        work();
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

} // namespace shardscope
