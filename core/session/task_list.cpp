#include "core/session/task_list.hpp"

#include "core/model/fail.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace shardscope {

std::optional<std::int64_t> TaskList::start(std::string title, Task::Work work, const WorkOptions& options, Face face)
{
    const auto is_running = [](const auto& each) { return each.second.second->status().state == Task::State::Running; };
    const std::scoped_lock lock(mutex_);
    if (std::cmp_greater_equal(std::ranges::count_if(tasks_, is_running), max_running)) {
        return std::nullopt;
    }
    if (tasks_.size() == max_listed) {
        tasks_.erase(std::ranges::find_if_not(tasks_, is_running));
    }
    tasks_[++started_] = {std::move(title), std::make_unique<Task>(std::move(work), options, face)};
    return started_;
}

void TaskList::cancel(std::int64_t number)
{
    const std::scoped_lock lock(mutex_);
    const auto found = tasks_.find(number);
    if (found == tasks_.end()) {
        fail(ErrorKind::NotFound, "there is no task {}", number);
    }
    found->second.second->cancel();
}

std::vector<TaskList::Row> TaskList::rows() const
{
    const std::scoped_lock lock(mutex_);
    std::vector<Row> rows;
    for (const auto& [number, titled] : std::views::reverse(tasks_)) {
        rows.push_back({number, titled.first, titled.second->status()});
    }
    return rows;
}

} // namespace shardscope
