#pragma once

#include "core/session/node_actions.hpp"
#include "core/session/session.hpp"
#include "core/view/tree/selection_presets.hpp"
#include "gui/desktop/base/background.hpp"

#include <QObject>

#include <list>

namespace shardscope::desktop {

/// A Session for widgets: it signals each change, and does the slow work off the GUI thread.
class Document : public QObject {
    Q_OBJECT

public:
    explicit Document(OpenCheckpointPtr opened, QObject* parent = nullptr);
    ~Document() override;

    [[nodiscard]] const Snapshot& now() const { return now_; }
    [[nodiscard]] const OpenCheckpointPtr& opened() const { return now_.maker.opened; }
    [[nodiscard]] const Outline& outline() const { return opened()->outline; }
    [[nodiscard]] QString location() const;
    [[nodiscard]] const Selection& selection() const { return *now_.selection; }
    [[nodiscard]] Recipe recipe() const { return now_.recipe(); }
    [[nodiscard]] const Recipe& settings() const { return now_.settings; }
    [[nodiscard]] bool reshards() const { return now_.settings.mesh.has_value(); }
    [[nodiscard]] const std::shared_ptr<const Survey>& survey() const { return now_.survey; }
    [[nodiscard]] std::optional<std::uint64_t> rank_memory_bytes() const { return limits_.rank_memory_bytes; }

    /// As of the last plan.
    [[nodiscard]] const std::shared_ptr<const RuleSkips>& skips() const { return skips_; }

    /// These are the Session's.
    void select(const Selection& selection);
    void set_settings(const Recipe& settings, const std::string& field = {});
    void undo();
    void redo();
    void set_survey(std::shared_ptr<const Survey> survey);
    void forget_plan_file();

    void apply(const Preset& preset);
    /// As after_action.
    void act(const std::vector<NodeId>& nodes, const NodeAction& action, const QString& new_name = {});
    void skip_damaged();
    void set_rank_memory(std::optional<std::uint64_t> size_bytes);

    void load_recipe(const QString& file);
    /// `destination` is where the saved plan will write.
    void save_plan(const Recipe& recipe, const QString& destination, const QString& file);

signals:
    void selection_changed();
    void settings_changed();
    void survey_changed();
    void skips_changed();
    /// The preview is null if the recipe cannot be planned; `fault` then says why.
    void planned(const shardscope::PlanPreviewPtr& preview, const QString& fault);
    /// The recipe in `file` joins the ranks in another way, so it is for another document.
    void needs_joining(const std::vector<shardscope::MergeRule>& rules, const QString& file);
    void noticed(const QString& sentence);
    void failed(const QString& sentence);

private:
    /// Catches up with the session, and signals what has changed.
    void follow();
    void plan();
    void take_skips(std::shared_ptr<const RuleSkips> skips);
    LatestRequest::Failure report();

    std::shared_ptr<Session> session_;
    Snapshot now_;
    CheckLimits limits_;
    std::shared_ptr<const RuleSkips> skips_ = std::make_shared<const RuleSkips>();
    LatestRequest planning_;
    LatestRequest choosing_{LatestRequest::Overlap::Allow};
    std::list<LatestRequest> saves_;
};

} // namespace shardscope::desktop
