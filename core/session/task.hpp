#pragma once

#include "core/run/progress.hpp"
#include "core/view/wording.hpp"

#include <chrono>
#include <mutex>
#include <thread>

namespace shardscope {

/// Long work on a thread of its own, and how far it has got. Destruction cancels it and waits. Safe from any thread.
class Task {
public:
    enum class State : std::uint8_t { Running, Done, Cancelled, Failed };

    struct Outcome {
        std::string summary;
        std::vector<Notice> notices;
    };
    using Work = std::function<Outcome(const WorkOptions&)>;

    struct Status {
        State state = State::Running;
        Progress progress;
        /// The speed and the time left, then the summary and the notices, or else why it failed.
        std::string text;
        /// Of work that is done: the notices that are warnings.
        std::vector<std::string> warnings;
    };

    /// The task sets the `stop` and `on_progress` of `options`.
    Task(Work work, WorkOptions options, Face face);

    void cancel() { thread_.request_stop(); }
    [[nodiscard]] Status status() const;

private:
    void run(const Work& work, WorkOptions options, Face face);

    mutable std::mutex mutex_;
    Status status_;
    std::chrono::steady_clock::time_point phase_start_ = std::chrono::steady_clock::now();
    /// Last, so that it is joined while all that it uses still stands.
    std::jthread thread_;
};

/// "running", "done", "cancelled" or "failed"
std::string_view name_of(Task::State state);

} // namespace shardscope
