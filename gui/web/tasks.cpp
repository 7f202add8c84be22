#include "gui/web/tasks.hpp"

#include "core/model/fail.hpp"
#include "core/view/tree/row_text.hpp"
#include "gui/web/server/http.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

namespace shardscope::web {

std::int64_t Tasks::start(std::string title, WorkOptions options, Work work)
{
    const std::scoped_lock lock(mutex_);
    if (std::cmp_greater_equal(std::ranges::count_if(tasks_, &Task::is_running), max_running)) {
        throw Refusal(429, fmt::format("{} tasks are running already; wait for one, or cancel it", max_running));
    }
    if (tasks_.size() == max_listed) {
        tasks_.erase(std::ranges::find_if_not(tasks_, &Task::is_running));
    }
    Task& task = tasks_.emplace_back(Task{.number = ++started_, .title = std::move(title)});
    task.thread =
        std::jthread([this, &task, options = std::move(options), work = std::move(work)](std::stop_token stop) mutable {
            options.stop = std::move(stop);
            run(task, std::move(options), work);
        });
    return task.number;
}

void Tasks::run(Task& task, WorkOptions options, const Work& work)
{
    options.on_progress = [&](const Progress& progress) {
        const std::scoped_lock lock(mutex_);
        if (std::exchange(task.progress, progress).phase != progress.phase) {
            task.phase_start = std::chrono::steady_clock::now();
        }
    };
    std::string_view state = "done";
    std::string outcome;
    try {
        outcome = work(options);
    } catch (const std::exception& error) {
        const auto* ours = dynamic_cast<const Error*>(&error);
        state = ours != nullptr && ours->kind() == ErrorKind::Cancelled ? "cancelled" : "failed";
        outcome = state == "cancelled" ? "Cancelled; nothing was changed" : error.what();
    }
    const std::scoped_lock lock(mutex_);
    task.state = state;
    task.outcome = std::move(outcome);
}

void Tasks::cancel(std::int64_t number)
{
    const std::scoped_lock lock(mutex_);
    const auto task = std::ranges::find(tasks_, number, &Task::number);
    if (task == tasks_.end()) {
        fail(ErrorKind::NotFound, "there is no task {}", number);
    }
    task->thread.request_stop();
}

Json Tasks::list() const
{
    const std::scoped_lock lock(mutex_);
    Json list = Json::array();
    for (const Task& task : std::views::reverse(tasks_)) {
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - task.phase_start;
        list.push_back({{"task", task.number},
                        {"title", task.title},
                        {"state", task.state},
                        {"done_bytes", task.progress.done_bytes},
                        {"total_bytes", task.progress.total_bytes},
                        {"text", task.is_running() ? describe(task.progress, elapsed.count()) : task.outcome}});
    }
    return list;
}

} // namespace shardscope::web
