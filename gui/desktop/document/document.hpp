#pragma once

#include "core/session/plan_maker.hpp"
#include "core/view/tree/selection_presets.hpp"
#include "gui/desktop/base/background.hpp"

#include <QObject>
#include <QUndoStack>

#include <list>

namespace shardscope {
class Survey;
}

namespace shardscope::desktop {

/// One open checkpoint, the choices made on it with their history, and the plan that follows from them.
class Document : public QObject {
    Q_OBJECT

public:
    explicit Document(OpenCheckpointPtr opened, QObject* parent = nullptr);
    ~Document() override;

    [[nodiscard]] const OpenCheckpointPtr& opened() const { return opened_; }
    [[nodiscard]] const Outline& outline() const { return opened_->outline; }
    [[nodiscard]] QString location() const;
    [[nodiscard]] const Selection& selection() const { return *selection_; }
    [[nodiscard]] Recipe recipe() const;
    /// The recipe without the marks of the tree.
    [[nodiscard]] Recipe settings() const;
    [[nodiscard]] bool reshards() const { return settings_.mesh.has_value(); }
    [[nodiscard]] const PlanMaker& plan_maker() const { return maker_; }
    /// What is known of the data so far. Never null.
    [[nodiscard]] const std::shared_ptr<const Survey>& survey() const { return survey_; }
    QUndoStack& history() { return history_; }

    void select(const Selection& selection, const QString& step_name);
    void apply(const Preset& preset);
    void set_survey(std::shared_ptr<const Survey> survey);
    void skip_damaged();
    /// Takes what settings() gives, but for the merge rules. Changes in a row from one `field` are undone together.
    void set_settings(Recipe recipe, int field = -1);
    void set_rank_memory(std::optional<std::uint64_t> size_bytes);
    /// Plans anew where a plan file's own plan was shown.
    void forget_plan_file();

    void load_recipe(const QString& file);
    void save_recipe(const QString& file);
    /// `destination` is where the saved plan will write.
    void save_plan(const Recipe& recipe, const QString& destination, const QString& file);

signals:
    void selection_changed();
    void settings_changed();
    void survey_changed();
    /// The preview is null if the recipe cannot be planned; `fault` then says why.
    void planned(const shardscope::PlanPreviewPtr& preview, const QString& fault);
    /// The recipe in `file` joins the ranks in another way, so it is for another document.
    void needs_joining(const std::vector<shardscope::MergeRule>& rules, const QString& file);
    void noticed(const QString& sentence);
    void failed(const QString& sentence);

private:
    class Step;

    void record(Choices choices, const QString& step_name, int field = -1);
    void restore(const Choices& choices);
    void plan();
    LatestRequest::Failure report();

    OpenCheckpointPtr opened_;
    std::shared_ptr<const Selection> selection_;
    std::shared_ptr<const Survey> survey_;
    Recipe settings_;
    PlanMaker maker_;
    QUndoStack history_;
    LatestRequest planning_;
    LatestRequest choosing_{LatestRequest::Overlap::Allow};
    std::list<LatestRequest> saves_;
};

} // namespace shardscope::desktop
