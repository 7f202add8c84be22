#pragma once

#include "gui/desktop/document.hpp"

#include <QWidget>

class QLabel;

namespace shardscope::desktop {

class Banner;
class PlanModel;

/// A plan: its summary, what stops it, and each leaf's verdict. It is the Plan tab, and part of the job dialog.
class PlanPage : public QWidget {
    Q_OBJECT

public:
    explicit PlanPage(OpenCheckpointPtr opened);

    /// `preview` is null if there is no plan. `fault` is shown before the plan's own problems.
    void show_plan(const PlanPreviewPtr& preview, const QString& fault);

signals:
    void path_activated(const std::string& path);

private:
    QLabel* summary_;
    QLabel* remarks_;
    Banner* problems_;
    PlanModel* model_;
};

} // namespace shardscope::desktop
