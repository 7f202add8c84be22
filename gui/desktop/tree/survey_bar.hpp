#pragma once

#include "gui/desktop/base/stoppable_request.hpp"
#include "gui/desktop/document/document.hpp"

#include <QTimer>
#include <QWidget>

class QListWidget;
class QProgressBar;
class QPushButton;

namespace shardscope::desktop {

class ElidedLabel;

/// Scans or verifies a document in the background, and shows the progress and then the findings. Hidden when idle.
class SurveyBar : public QWidget {
    Q_OBJECT

public:
    enum class Task : std::uint8_t { Scan, Verify };

    SurveyBar(Document& document, QAction* skip_damaged);
    ~SurveyBar() override;

    /// Takes the place of the task that is running, if it is another.
    void start(Task task);

signals:
    void node_activated(shardscope::NodeId node);

private:
    void stop();
    void show_state(const QString& sentence);

    Document& document_;
    ElidedLabel* status_;
    QProgressBar* bar_;
    QPushButton* skip_damaged_;
    QPushButton* close_;
    QListWidget* alarms_;
    std::optional<Task> running_;
    QTimer ticker_;
    StoppableRequest reading_;
};

} // namespace shardscope::desktop
