#pragma once

#include "core/formats/source.hpp"
#include "core/formats/whereabouts.hpp"
#include "core/inspect/plan_preview.hpp"
#include "core/inspect/presets.hpp"
#include "gui/desktop/background.hpp"

#include <QObject>
#include <QUndoStack>

#include <list>

namespace shardscope::desktop {

/// A source and its outline. It never changes, so any thread may hold it.
struct OpenCheckpoint {
    /// Joins the per-rank state of `opened` by `rules`, and looks at the folders around it.
    explicit OpenCheckpoint(SourcePtr opened, std::vector<MergeRule> rules = {});

    /// As it was before `merge` joined anything.
    SourcePtr apart;
    std::vector<MergeRule> merge;
    bool can_join;
    Whereabouts around;
    SourcePtr source;
    Outline outline;
    OutlineRows rows;
};

using OpenCheckpointPtr = std::shared_ptr<const OpenCheckpoint>;
using PlanPreviewPtr = std::shared_ptr<const PlanPreview>;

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
    [[nodiscard]] bool reshards() const { return settings_.mesh.has_value(); }
    QUndoStack& history() { return history_; }

    void select(const Selection& selection, const QString& step_name);
    void apply(const Preset& preset);
    /// Takes all of `recipe` but its marks and merge rules.
    void set_settings(Recipe recipe);

    void load_recipe(const QString& file);
    void save_recipe(const QString& file);

signals:
    void selection_changed();
    /// The preview is null if the recipe cannot be planned; `fault` then says why.
    void planned(const shardscope::desktop::PlanPreviewPtr& preview, const QString& fault);
    /// The recipe in `file` joins the ranks in another way, so it is for another document.
    void needs_joining(const std::vector<shardscope::MergeRule>& rules, const QString& file);
    void noticed(const QString& sentence);
    void failed(const QString& sentence);

private:
    struct Choices;
    class Step;

    void record(Choices choices, const QString& step_name);
    void restore(const Choices& choices);
    void plan();
    LatestRequest::Failure report();

    OpenCheckpointPtr opened_;
    std::shared_ptr<const Selection> selection_;
    Recipe settings_;
    QUndoStack history_;
    LatestRequest planning_;
    LatestRequest choosing_{LatestRequest::Overlap::Allow};
    std::list<LatestRequest> saves_;
};

} // namespace shardscope::desktop
