#pragma once

#include "core/session/plan_maker.hpp"
#include "core/view/tree/columns.hpp"
#include "core/view/tree/selection.hpp"
#include "core/view/tree/survey.hpp"

#include <deque>

namespace shardscope {

/// A session at one moment. It never changes, so any thread may hold it.
struct Snapshot {
    /// Rises with each change of the choices.
    std::int64_t revision = 0;
    PlanMaker maker;
    std::shared_ptr<const Selection> selection;
    /// The recipe without the marks of the tree.
    Recipe settings;
    /// What is known of the data so far.
    std::shared_ptr<const Survey> survey;
    bool can_undo = false;
    bool can_redo = false;

    [[nodiscard]] Recipe recipe() const { return with_marks_first(settings, selection->marks()); }
    /// Slow, unless only the limits have changed since the last plan.
    [[nodiscard]] PlanPreviewPtr preview(const CheckLimits& limits) const { return maker.preview(recipe(), limits); }
};

/// The controller behind the window and the page: one open checkpoint, the choices made on it and their history.
/// Safe from any thread.
class Session {
public:
    static constexpr std::size_t max_undo_steps = 200;

    Session(OpenCheckpointPtr opened, Face face);

    [[nodiscard]] const OpenCheckpoint& opened() const { return *opened_; }
    [[nodiscard]] const Outline& outline() const { return opened_->outline; }
    [[nodiscard]] Snapshot now() const;

    /// Records what `choose` makes of the present, but for merge rules. Changes in a row from one `field` are undone
    /// together.
    void change(const std::function<Choices(const Snapshot&)>& choose, const std::string& field = {});
    void select(const std::function<Selection(const Snapshot&)>& choose);
    void set_settings(const Recipe& settings, const std::string& field = {});
    void undo() { step(past_, future_); }
    void redo() { step(future_, past_); }

    /// Nothing if the recipe joins the ranks in another way, and so is for another session. Throws as choices_of does.
    [[nodiscard]] std::optional<Choices> choices_for(const Recipe& recipe) const;

    /// From now on plans are made anew, where a plan file's own plan was shown.
    void forget_plan_file();

    void set_survey(std::shared_ptr<const Survey> survey);
    /// Replaces the survey with what `deepen` makes of it, which may take long. Throws Conflict while another call
    /// runs.
    std::shared_ptr<const Survey> deepen_survey(const std::function<Survey(const Survey&)>& deepen);

    /// Keeps its last result.
    std::shared_ptr<const OutlineRows> rows(const Snapshot& state, const std::string& filter, RowOrder order);

private:
    void step(std::deque<Choices>& from, std::deque<Choices>& to);
    void take(Choices choices);

    OpenCheckpointPtr opened_;

    mutable std::mutex mutex_;
    Snapshot now_;
    std::deque<Choices> past_;
    std::deque<Choices> future_;
    std::string last_field_;

    std::mutex survey_mutex_;
    LastResult<std::tuple<std::shared_ptr<const Survey>, std::string, RowOrder>, std::shared_ptr<const OutlineRows>>
        rows_;
};

} // namespace shardscope
