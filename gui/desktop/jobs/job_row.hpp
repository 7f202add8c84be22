#pragma once

#include "core/session/task.hpp"

#include <QTimer>
#include <QWidget>

class QProgressBar;
class QPushButton;

namespace shardscope::desktop {

class ElidedLabel;

/// The line that shows one job. Destroying it cancels the job and waits for it.
class JobRow : public QWidget {
    Q_OBJECT

public:
    JobRow(const QString& title, Task::Work work);

    [[nodiscard]] bool is_running() const { return ticker_.isActive(); }
    void cancel();

signals:
    /// `fault` is empty if the job succeeded or was cancelled.
    void ended(const QString& fault);
    /// What a job that succeeded met on its way, a line for each.
    void warned(const QString& sentences);
    void open_requested();

private:
    void show_status();

    QProgressBar* bar_;
    ElidedLabel* status_;
    QPushButton* cancel_;
    QPushButton* open_;
    QPushButton* remove_;
    QTimer ticker_;
    Task task_;
};

} // namespace shardscope::desktop
