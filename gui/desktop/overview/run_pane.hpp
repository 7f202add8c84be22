#pragma once

#include "core/session/plan_maker.hpp"
#include "gui/desktop/base/stoppable_request.hpp"

#include <QTimer>
#include <QWidget>

#include <string>
#include <vector>

class QLabel;
class QPushButton;

namespace shardscope::desktop {

class ElidedLabel;
class LegendView;
class RunLine;

/// The steps of the run that a checkpoint is one of. Their metadata is read at once, and tensors when asked.
class RunPane : public QWidget {
    Q_OBJECT

public:
    explicit RunPane(OpenCheckpointPtr opened);

    /// What the next trace will follow.
    void set_subject(std::vector<NodeId> nodes, std::string name);

signals:
    void step_requested(int step);

private:
    void read(std::vector<NodeId> nodes);
    void finish(const QString& sentence);

    OpenCheckpointPtr opened_;
    std::vector<NodeId> nodes_;
    std::string name_;
    QString verdict_;
    LegendView* legend_;
    ElidedLabel* subject_;
    QPushButton* trace_;
    RunLine* line_;
    QLabel* reading_;
    QTimer ticker_;
    StoppableRequest tracing_;
};

} // namespace shardscope::desktop
