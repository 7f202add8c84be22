#pragma once

#include "core/inspect/values/value_grid.hpp"
#include "core/session/plan_maker.hpp"
#include "core/view/tree/columns.hpp"
#include "core/view/tree/selection.hpp"
#include "core/view/tree/survey.hpp"

#include <deque>

namespace shardscope::web {

/// A session at one moment. It never changes, so any thread may hold it.
struct Snapshot {
    /// Rises with each change of the choices.
    std::int64_t revision = 0;
    std::shared_ptr<const Selection> selection;
    /// The recipe without the marks of the tree.
    Recipe settings;
    std::shared_ptr<const Survey> survey;
    bool can_undo = false;
    bool can_redo = false;

    [[nodiscard]] Recipe recipe() const { return with_marks_first(settings, selection->marks()); }
};

/// One served checkpoint, the choices made on it and their history. All pages share it. Safe from any thread.
class Session {
public:
    static constexpr std::size_t max_undo_steps = 200;

    explicit Session(OpenCheckpointPtr opened);

    [[nodiscard]] const OpenCheckpoint& opened() const { return *maker_.opened; }
    [[nodiscard]] const Outline& outline() const { return opened().outline; }
    [[nodiscard]] Snapshot now() const;

    /// Records what `choose` makes of the present. Changes in a row from one `field` are undone together.
    void change(const std::function<Choices(const Snapshot&)>& choose, const std::string& field = {});
    void undo() { step_back(past_, future_); }
    void redo() { step_back(future_, past_); }

    /// Replaces the survey with what `deepen` makes of it, which may take long. One runs at a time.
    std::shared_ptr<const Survey> survey(const std::function<Survey(const Survey&)>& deepen);

    /// These two keep their last result.
    std::shared_ptr<const OutlineRows> rows(const Snapshot& state, const std::string& filter, RowOrder order);
    PlanPreviewPtr preview(const Recipe& recipe, const CheckLimits& limits);

    /// Keeps the last few grids that were drawn, for the read-out under the pointer. Null once it is forgotten.
    std::int64_t remember(std::shared_ptr<const ValueGrid> grid);
    [[nodiscard]] std::shared_ptr<const ValueGrid> grid(std::int64_t number) const;

private:
    void step_back(std::deque<Choices>& from, std::deque<Choices>& to);
    void take(Choices choices);

    PlanMaker maker_;

    mutable std::mutex mutex_;
    Snapshot now_;
    std::deque<Choices> past_;
    std::deque<Choices> future_;
    std::string last_field_;
    std::map<std::int64_t, std::shared_ptr<const ValueGrid>> grids_;

    std::mutex survey_mutex_;

    std::mutex rows_mutex_;
    std::tuple<std::shared_ptr<const Survey>, std::string, RowOrder> rows_key_;
    std::shared_ptr<const OutlineRows> rows_;

    std::mutex preview_mutex_;
    Recipe previewed_;
    PlanPreviewPtr preview_;
};

} // namespace shardscope::web
