#pragma once

#include "core/session/plan_maker.hpp"

#include <QWidget>

class QButtonGroup;
class QTableView;

namespace shardscope::desktop {

class PlanModel;

/// Each leaf of a plan with its verdict and its origin, under a filter that counts the verdicts.
class LeavesPage : public QWidget {
    Q_OBJECT

public:
    LeavesPage();

    void show_plan(const PlanPreviewPtr& preview);

signals:
    /// Position in Plan::entries.
    void entry_activated(std::size_t entry);
    void placeholders_requested(const std::vector<std::string>& paths);

private:
    void set_up_table();
    [[nodiscard]] std::vector<std::string> selected_missing_paths() const;

    PlanModel* model_;
    QTableView* table_;
    QButtonGroup* filters_;
    QAction* make_placeholder_;
};

} // namespace shardscope::desktop
