#pragma once

#include "core/session/task.hpp"

#include <map>

namespace shardscope {

/// Numbered tasks, for a face whose viewers come and go. Safe from any thread.
class TaskList {
public:
    static constexpr std::size_t max_running = 2;
    static constexpr std::size_t max_listed = 20;

    struct Row {
        std::int64_t number = 0;
        std::string title;
        Task::Status status;
    };

    /// Gives the task's number, or nothing if too many run.
    std::optional<std::int64_t> start(std::string title, Task::Work work, const WorkOptions& options, Face face);

    /// Throws NotFound.
    void cancel(std::int64_t number);

    /// Newest first.
    [[nodiscard]] std::vector<Row> rows() const;

private:
    mutable std::mutex mutex_;
    std::int64_t started_ = 0;
    std::map<std::int64_t, std::pair<std::string, std::unique_ptr<Task>>> tasks_;
};

} // namespace shardscope
