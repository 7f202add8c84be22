#include "core/session/task.hpp"

#include "core/model/error.hpp"
#include "core/view/job_text.hpp"

#include <array>
#include <utility>

namespace shardscope {

Task::Task(Work work, WorkOptions options, Face face)
    : thread_([this, work = std::move(work), options = std::move(options), face](std::stop_token stop) mutable {
          options.stop = std::move(stop);
          run(work, std::move(options), face);
      })
{
}

void Task::run(const Work& work, WorkOptions options, Face face)
{
    options.on_progress = [this](const Progress& progress) {
        const std::scoped_lock lock(mutex_);
        if (std::exchange(status_.progress, progress).phase != progress.phase) {
            phase_start_ = std::chrono::steady_clock::now();
        }
    };
    Status end{.state = State::Done};
    try {
        const Outcome outcome = work(options);
        end.text = outcome.summary;
        for (const Notice& notice : outcome.notices) {
            end.text += " · " + worded(notice, face);
            if (notice.level != Notice::Level::Note) {
                end.warnings.push_back(worded(notice.message, face));
            }
        }
    } catch (const std::exception& error) {
        const auto* ours = dynamic_cast<const Error*>(&error);
        end = ours != nullptr && ours->kind() == ErrorKind::Cancelled
                  ? Status{.state = State::Cancelled, .text = "Cancelled; nothing was changed"}
                  : Status{.state = State::Failed, .text = worded(error, face)};
    }
    const std::scoped_lock lock(mutex_);
    end.progress = status_.progress;
    status_ = std::move(end);
}

Task::Status Task::status() const
{
    const std::scoped_lock lock(mutex_);
    Status status = status_;
    if (status.state == State::Running) {
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - phase_start_;
        status.text = describe(status.progress, elapsed.count());
    }
    return status;
}

std::string_view name_of(Task::State state)
{
    constexpr auto names = std::to_array<std::string_view>({"running", "done", "cancelled", "failed"});
    return names.at(static_cast<std::size_t>(state));
}

} // namespace shardscope
