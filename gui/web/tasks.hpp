#pragma once

#include "core/model/json.hpp"
#include "core/run/progress.hpp"

#include <chrono>
#include <list>
#include <mutex>
#include <thread>

namespace shardscope::web {

/// Long work that goes on when the page is closed. Destruction cancels it and waits. Safe from any thread.
class Tasks {
public:
    static constexpr std::size_t max_running = 2;
    static constexpr std::size_t max_listed = 20;

    /// Returns a sentence about how it came out, or throws.
    using Work = std::function<std::string(const WorkOptions&)>;

    /// Throws a Refusal if too many run. Returns the task's number.
    std::int64_t start(std::string title, WorkOptions options, Work work);

    void cancel(std::int64_t number);

    /// Newest first.
    [[nodiscard]] Json list() const;

private:
    struct Task {
        std::int64_t number = 0;
        std::string title;
        std::string_view state = "running";
        std::string outcome;
        Progress progress;
        std::chrono::steady_clock::time_point phase_start = std::chrono::steady_clock::now();
        /// Last, so that it ends before the rest.
        std::jthread thread;

        [[nodiscard]] bool is_running() const { return state == "running"; }
    };

    void run(Task& task, WorkOptions options, const Work& work);

    mutable std::mutex mutex_;
    std::int64_t started_ = 0;
    std::list<Task> tasks_;
};

} // namespace shardscope::web
