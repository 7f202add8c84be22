#pragma once

#include "core/cli/browser.hpp"
#include "gui/web/session.hpp"
#include "gui/web/tasks.hpp"

namespace shardscope::web {

/// All that a server may read and write.
class Workspace {
public:
    /// Throws Usage for an output folder that is none, or that lies inside a served checkpoint.
    explicit Workspace(const cli::ServeOptions& options);

    [[nodiscard]] std::deque<Session>& sessions() { return sessions_; }
    [[nodiscard]] const std::optional<std::filesystem::path>& output_dir() const { return output_dir_; }
    [[nodiscard]] const WorkOptions& work() const { return work_; }
    [[nodiscard]] Tasks& tasks() { return tasks_; }

    /// `recipe`, with its further sources spelt as they were served. Refuses any other without looking at the disk.
    [[nodiscard]] Recipe confined(Recipe recipe) const;

    /// Where a job called `name` writes. Refuses whatever is not directly in the output folder, or would touch a
    /// served checkpoint.
    [[nodiscard]] std::filesystem::path destination(const std::string& name) const;

private:
    /// From each absolute, normal spelling of a served checkpoint to its location.
    std::map<std::filesystem::path, std::string> locations_;
    std::optional<std::filesystem::path> output_dir_;
    WorkOptions work_;
    std::deque<Session> sessions_;
    /// After the sessions, which tasks use.
    Tasks tasks_;
};

} // namespace shardscope::web
