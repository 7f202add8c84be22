#pragma once

#include "core/cli/browser.hpp"
#include "core/inspect/values/value_export.hpp"
#include "core/session/task_list.hpp"
#include "gui/web/session_list.hpp"

#include <set>
#include <span>

namespace shardscope::web {

/// A slice that a page has asked for, and that its browser then fetches.
struct Download {
    LeafSlice subject;
    SliceFormat format = SliceFormat::Npy;
};

/// All that a server may read and write.
class Workspace {
public:
    /// Throws Usage for an output folder that is none, or that lies inside a served checkpoint.
    explicit Workspace(const cli::ServeOptions& options);

    [[nodiscard]] SessionList& sessions() { return sessions_; }
    [[nodiscard]] const std::optional<std::filesystem::path>& output_dir() const { return output_dir_; }
    [[nodiscard]] const WorkOptions& work() const { return work_; }
    [[nodiscard]] TaskList& tasks() { return tasks_; }
    [[nodiscard]] Recent<Download>& downloads() { return downloads_; }

    /// Tells a checkpoint or a run of the command line from the others.
    [[nodiscard]] const std::string& label_of(std::size_t named) const { return labels_[named]; }
    /// The label, and in a run the step.
    [[nodiscard]] std::string title_of(std::size_t number);

    /// The steps that may be opened beside `opened`: none, unless the command line names their run.
    [[nodiscard]] std::span<const RunStep> steps_of(const OpenCheckpoint& opened) const;
    /// The number of one of steps_of checkpoint `from`, joined in the same way.
    std::size_t step(std::size_t from, std::size_t position);
    /// The number of the served checkpoint or step at that path or address. Refuses any other without looking at it.
    std::size_t open(const std::string& spelling);
    /// The number of checkpoint `from`, joined by `rules`.
    std::size_t join(std::size_t from, const std::vector<MergeRule>& rules);

    /// Those that no page has dismissed, newest first.
    [[nodiscard]] std::vector<TaskList::Row> listed_tasks();
    /// Does nothing to one that still runs.
    void dismiss(std::int64_t task);

    /// `recipe`, with its further sources spelt as they were served. Refuses any other without looking at it.
    [[nodiscard]] Recipe confined(Recipe recipe, const OpenCheckpoint& opened) const;

    /// Where a job called `name` writes. Refuses whatever is not directly in the output folder, or would touch a
    /// served checkpoint.
    [[nodiscard]] std::filesystem::path destination(const std::string& name) const;

private:
    /// The location of what is served under that spelling. Refuses any other.
    [[nodiscard]] const std::string& served(const std::string& spelling) const;

    /// From each absolute, normal spelling of a served checkpoint to its location.
    std::map<std::filesystem::path, std::string> locations_;
    /// The runs that were named, so that all their steps may be read.
    std::set<std::filesystem::path> served_runs_;
    std::vector<std::string> labels_;
    std::optional<std::filesystem::path> output_dir_;
    WorkOptions work_;
    SessionList sessions_;
    Recent<Download> downloads_{8};
    std::mutex dismissed_mutex_;
    std::set<std::int64_t> dismissed_;
    /// After the sessions, which tasks use.
    TaskList tasks_;
};

} // namespace shardscope::web
