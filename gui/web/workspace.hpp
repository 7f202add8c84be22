#pragma once

#include "core/cli/browser.hpp"
#include "core/inspect/values/value_grid.hpp"
#include "core/session/session.hpp"
#include "core/session/task_list.hpp"

#include <set>

namespace shardscope::web {

/// A session that all pages share, with the last few grids that were drawn, for the read-out under the pointer.
class ServedSession : public Session {
public:
    explicit ServedSession(OpenCheckpointPtr opened) : Session(std::move(opened), Face::Page) {}

    std::int64_t remember(std::shared_ptr<const ValueGrid> grid);
    /// Null once it is forgotten.
    [[nodiscard]] std::shared_ptr<const ValueGrid> grid(std::int64_t number) const;

private:
    mutable std::mutex grids_mutex_;
    std::map<std::int64_t, std::shared_ptr<const ValueGrid>> grids_;
};

/// All that a server may read and write.
class Workspace {
public:
    /// Throws Usage for an output folder that is none, or that lies inside a served checkpoint.
    explicit Workspace(const cli::ServeOptions& options);

    [[nodiscard]] std::deque<ServedSession>& sessions() { return sessions_; }
    [[nodiscard]] const std::optional<std::filesystem::path>& output_dir() const { return output_dir_; }
    [[nodiscard]] const WorkOptions& work() const { return work_; }
    [[nodiscard]] TaskList& tasks() { return tasks_; }

    /// `recipe`, with its further sources spelt as they were served. Refuses any other without looking at the disk.
    [[nodiscard]] Recipe confined(Recipe recipe, const OpenCheckpoint& opened) const;

    /// Where a job called `name` writes. Refuses whatever is not directly in the output folder, or would touch a
    /// served checkpoint.
    [[nodiscard]] std::filesystem::path destination(const std::string& name) const;

private:
    /// From each absolute, normal spelling of a served checkpoint to its location.
    std::map<std::filesystem::path, std::string> locations_;
    /// Those that were named by their run, so that its other steps may be read too.
    std::set<const OpenCheckpoint*> served_runs_;
    std::optional<std::filesystem::path> output_dir_;
    WorkOptions work_;
    std::deque<ServedSession> sessions_;
    /// After the sessions, which tasks use.
    TaskList tasks_;
};

} // namespace shardscope::web
