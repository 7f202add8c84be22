#pragma once

#include "core/run/job.hpp"

#include <QElapsedTimer>
#include <QTimer>
#include <QWidget>

#include <mutex>
#include <thread>

class QProgressBar;
class QPushButton;

namespace shardscope::desktop {

class ElidedLabel;

/// One job, on a thread of its own, and the line that shows it. Destroying it cancels the job and waits for it.
class JobRow : public QWidget {
    Q_OBJECT

public:
    using Work = std::function<JobResult(const WorkOptions&)>;

    JobRow(const QString& title, Work work);

    [[nodiscard]] bool is_running() const { return ticker_.isActive(); }
    void cancel();

signals:
    /// `fault` is empty if the job succeeded or was cancelled.
    void ended(const QString& fault);
    /// What a job that succeeded met on its way, a line for each.
    void warned(const QString& sentences);
    void open_requested();

private:
    enum class Outcome : std::uint8_t { Done, Cancelled, Failed };

    void run(const Work& work, const std::stop_token& stop);
    void show_progress();
    void end(Outcome outcome, const QString& sentence);

    QProgressBar* bar_;
    ElidedLabel* status_;
    QPushButton* cancel_;
    QPushButton* open_;
    QPushButton* remove_;
    QTimer ticker_;
    /// Since the phase began. Guarded as progress_ is.
    QElapsedTimer clock_;
    std::mutex progress_mutex_;
    Progress progress_;
    /// Last, so that it is joined while all that it uses still stands.
    std::jthread thread_;
};

} // namespace shardscope::desktop
