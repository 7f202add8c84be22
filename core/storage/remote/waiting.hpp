#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

/// Threads that wait for the network, and the way to cancel a wait.
namespace shardscope::remote {

/// While it lives, this thread's waits for a distant store call `poll` now and then, which may throw to end them.
class PollScope {
public:
    /// `poll` must be safe to call from any thread.
    explicit PollScope(std::function<void()> poll);
    PollScope(const PollScope&) = delete;
    PollScope& operator=(const PollScope&) = delete;
    ~PollScope();

private:
    std::function<void()> poll_;
    const std::function<void()>* outer_;
};

inline constexpr std::chrono::milliseconds time_between_polls{50};

/// Calls the poll of this thread's innermost PollScope, if it has one.
void poll_waiting();

void sleep_polling(std::chrono::milliseconds time);

template <typename Predicate>
void wait_polling(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, const Predicate& is_over)
{
    while (!changed.wait_for(lock, time_between_polls, is_over)) {
        poll_waiting();
    }
}

/// Starts `task`, which must not throw, at once on another thread. The caller limits how many run.
void in_background(std::function<void()> task);

/// Calls `body` with each number below `count`, on many threads. Throws the failure of the lowest number, if any.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& body);

/// One object for this process. It is never destroyed, since idle threads refer to it, and a forked child, which has
/// neither those threads nor a right to the parent's connections, gets its own.
template <typename T>
T& of_this_process()
{
    struct Owned {
        pid_t process = ::getpid();
        T object;
    };
    static std::atomic<Owned*> current = nullptr;
    Owned* known = current;
    if (known == nullptr || known->process != ::getpid()) {
        auto fresh = std::make_unique<Owned>();
        if (current.compare_exchange_strong(known, fresh.get())) {
            known = fresh.release();
        }
    }
    return known->object;
}

} // namespace shardscope::remote
