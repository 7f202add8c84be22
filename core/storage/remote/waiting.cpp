#include "core/storage/remote/waiting.hpp"

#include <deque>
#include <thread>
#include <utility>

namespace shardscope::remote {
namespace {

const std::function<void()>*& current_poll()
{
    thread_local const std::function<void()>* poll = nullptr;
    return poll;
}

class WaitingThreads {
public:
    void start(std::function<void()> task)
    {
        const std::scoped_lock lock(mutex_);
        if (idle_ <= tasks_.size()) {
            std::thread([this] { serve(); }).detach();
            ++idle_;
        }
        tasks_.push_back(std::move(task));
        changed_.notify_one();
    }

    /// How many are helping some in_parallel.
    std::atomic<std::size_t> helpers = 0;

private:
    void serve()
    {
        constexpr std::chrono::seconds longest_idle{20};
        std::unique_lock lock(mutex_);
        while (changed_.wait_for(lock, longest_idle, [&] { return !tasks_.empty(); })) {
            std::function<void()> task = std::move(tasks_.front());
            tasks_.pop_front();
            --idle_;
            lock.unlock();
            std::exchange(task, {})();
            lock.lock();
            ++idle_;
        }
        --idle_;
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> tasks_;
    std::size_t idle_ = 0;
};

struct ParallelLoop {
    std::size_t count;
    const std::function<void(std::size_t)>* body;
    std::mutex mutex;
    std::condition_variable changed;
    std::size_t next = 0;
    std::size_t running = 0;
    std::size_t failed_at = SIZE_MAX;
    std::exception_ptr failure;

    void work()
    {
        std::unique_lock lock(mutex);
        while (next < count && !failure) {
            const std::size_t i = next++;
            ++running;
            lock.unlock();
            std::exception_ptr thrown;
            try {
                (*body)(i);
            } catch (...) {
                thrown = std::current_exception();
            }
            lock.lock();
            if (thrown && i < failed_at) {
                failed_at = i;
                failure = std::move(thrown);
            }
            --running;
        }
        changed.notify_all();
    }
};

} // namespace

PollScope::PollScope(std::function<void()> poll) : poll_(std::move(poll)), outer_(std::exchange(current_poll(), &poll_))
{
}

PollScope::~PollScope()
{
    current_poll() = outer_;
}

void poll_waiting()
{
    if (const auto* const poll = current_poll(); poll != nullptr && *poll) {
        (*poll)();
    }
}

void sleep_polling(std::chrono::milliseconds time)
{
    for (; time.count() > 0; time -= time_between_polls) {
        poll_waiting();
        std::this_thread::sleep_for(std::min(time, time_between_polls));
    }
}

void in_background(std::function<void()> task)
{
    of_this_process<WaitingThreads>().start(std::move(task));
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& body)
{
    constexpr std::size_t most_helpers = 64;
    const auto loop = std::make_shared<ParallelLoop>(count, &body);
    auto& threads = of_this_process<WaitingThreads>();
    // The caller works too, so a loop within a loop goes on even when no helper is free.
    for (std::size_t i = 1; i < count && threads.helpers < most_helpers; ++i) {
        ++threads.helpers;
        threads.start([loop, &threads, poll = current_poll()] {
            current_poll() = poll;
            loop->work();
            current_poll() = nullptr;
            --threads.helpers;
        });
    }
    loop->work();
    std::unique_lock lock(loop->mutex);
    loop->changed.wait(lock, [&] { return loop->running == 0; });
    loop->next = count;
    if (loop->failure) {
        std::rethrow_exception(std::exchange(loop->failure, {}));
    }
}

} // namespace shardscope::remote
