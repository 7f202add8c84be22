#pragma once

#include "gui/desktop/jobs/job_row.hpp"

#include <QScrollArea>

class QVBoxLayout;

namespace shardscope::desktop {

/// The jobs of this window, newest first. It is hidden while there are none.
class JobList : public QScrollArea {
    Q_OBJECT

public:
    JobList();

    void start(const QString& verb, const QString& destination, Task::Work work);
    [[nodiscard]] bool is_busy() const;
    void cancel_all();

signals:
    void failed(const QString& sentence);
    void warned(const QString& sentences);
    /// The last running job has ended.
    void idle();
    void open_requested(const QString& destination);

private:
    void fit_rows();

    QVBoxLayout* rows_;
};

} // namespace shardscope::desktop
