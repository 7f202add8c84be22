#pragma once

#include "core/view/plan/fixes.hpp"
#include "gui/desktop/document/document.hpp"

#include <QWidget>

class QLabel;
class QListWidget;
class QTabWidget;

namespace shardscope::desktop {

class Banner;
class FixBar;
class LeavesPage;
class MovesPage;
class VerdictLabel;

/// A plan: the checker's verdict, the problems, what moves where, and each leaf's fate. It is most of the Plan tab and
/// of the job dialog.
class PlanPage : public QWidget {
    Q_OBJECT

public:
    explicit PlanPage(OpenCheckpointPtr opened);

    /// If `preview` is null, the last plan stays in view, greyed. `fault` is what stops a job, other than the plan,
    /// and `fixes` are its buttons.
    void show_plan(const PlanPreviewPtr& preview, const QString& fault, const std::vector<Fix>& fixes = {});
    /// Whether the maps and the leaves show below the verdict.
    void show_details(bool shown);
    /// Draws the shards of that tensor, or of the one below that folder which is most worth a look.
    void show_node(NodeId node);
    void show_leaves();
    void set_rank_memory(std::optional<std::uint64_t> size_bytes);

signals:
    void fix_chosen(const shardscope::Fix& fix);
    void node_activated(shardscope::NodeId node);
    void placeholders_requested(const std::vector<std::string>& paths);
    void rank_memory_changed(std::optional<std::uint64_t> size_bytes);

private:
    void list_problems(const PlanPreviewPtr& preview);
    void show_problem(int row);
    void go_to(std::size_t entry, std::optional<std::size_t> problem);

    OpenCheckpointPtr opened_;
    PlanPreviewPtr preview_;
    NodeId node_ = root_node;
    VerdictLabel* verdict_;
    QLabel* summary_;
    QLabel* remarks_;
    Banner* fault_;
    FixBar* fault_fixes_;
    QListWidget* problems_;
    FixBar* problem_fixes_;
    QTabWidget* tabs_;
    MovesPage* moves_;
    LeavesPage* leaves_;
};

} // namespace shardscope::desktop
