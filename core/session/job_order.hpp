#pragma once

#include "core/model/error.hpp"
#include "core/session/reshard_fields.hpp"
#include "core/session/session.hpp"
#include "core/session/task.hpp"

namespace shardscope {

/// What JobForm::format may be, in the order of a menu.
std::vector<std::string_view> format_choices();

/// The same for JobForm::layout, and for JobForm::dtype beside none.
std::vector<std::string_view> layout_choices();
std::vector<std::string_view> dtype_choices();

/// What a job's dialog asks for, on top of a session's choices.
struct JobForm {
    /// A restore leaves out the session's mesh and the rules that go with it.
    bool reshards = false;
    /// Set by a dialog that shows the rules too. They then hold neither the format nor `one_of_tied`.
    std::optional<ReshardFields> fields;
    /// Counts only with `fields`.
    bool one_of_tied = false;
    /// Empty for that of the rules, or else that of the destination's suffix.
    std::string format;
    std::string destination;
    /// The folder that was chosen for results, if `destination` was named within one.
    std::string folder;
    bool overwrite = false;
    bool verify = false;
    std::optional<std::uint64_t> rank_memory_bytes;
    /// If not empty, the job converts the model to this layout. The two after it may be empty, and count only then.
    std::string layout;
    std::string config;
    std::string dtype;
    /// Patterns of leaves to leave out, after the marks of the tree.
    std::vector<std::string> left_out;
};

/// The form, with `fields`, that changes nothing of the session's choices.
JobForm job_form(const Snapshot& state, bool reshards);

/// A job that has been planned, and whose destination has been looked at.
struct JobOrder {
    OpenCheckpointPtr opened;
    JobForm form;
    /// `recipe` without the marks of the tree, a format that only the destination chose, and the form's conversion.
    Recipe settings;
    Recipe recipe;
    PlanPreviewPtr preview;
    /// Why the destination will not do.
    std::optional<Error> refusal;
    /// If set, what the intent behind it calls it.
    const char* own_verb = nullptr;

    [[nodiscard]] bool can_start() const { return !refusal && preview->check().passed(); }
    /// "Restore", "Reshard" or "Convert"
    [[nodiscard]] const char* verb() const;
    /// The same job as a shell command and as Python, which run from any folder.
    [[nodiscard]] std::string command() const;
    [[nodiscard]] std::string python() const;
    /// Throws the reason unless it can start.
    [[nodiscard]] Task::Work work() const;
};

/// Plans only if the recipe is not that of the session's last plan. Throws if there can be no plan.
JobOrder order_job(const Snapshot& state, const JobForm& form);

/// The same for a whole recipe. Of `form`, only the destination, its two switches and the rank memory count.
JobOrder order_recipe(const Snapshot& state, const JobForm& form, Recipe recipe);

} // namespace shardscope
