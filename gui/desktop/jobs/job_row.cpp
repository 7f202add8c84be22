#include "gui/desktop/jobs/job_row.hpp"
#include "core/model/text.hpp"

#include "core/model/error.hpp"
#include "core/view/tree/row_text.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>
#include <QProgressBar>
#include <QPushButton>

namespace shardscope::desktop {

JobRow::JobRow(const QString& title, Work work)
    : bar_(new QProgressBar), status_(new ElidedLabel("job_status")), cancel_(new QPushButton(tr("Cancel"))),
      open_(new QPushButton(tr("Open result"))), remove_(new QPushButton(tr("Clear")))
{
    auto* name = new ElidedLabel("job_title");
    name->set_text(title);
    bar_->setFixedWidth(170);
    bar_->setValue(0);
    cancel_->setObjectName("cancel_job");
    open_->setObjectName("open_result");
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins({});
    row->addWidget(name, 1);
    row->addWidget(bar_);
    row->addWidget(status_, 1);
    for (QPushButton* button : {cancel_, open_, remove_}) {
        row->addWidget(button);
    }
    open_->hide();
    remove_->hide();
    connect(cancel_, &QPushButton::clicked, this, &JobRow::cancel);
    connect(open_, &QPushButton::clicked, this, &JobRow::open_requested);
    connect(remove_, &QPushButton::clicked, this, &QObject::deleteLater);

    connect(&ticker_, &QTimer::timeout, this, &JobRow::show_progress);
    ticker_.start(100);
    clock_.start();
    show_progress();
    thread_ = std::jthread([this, work = std::move(work)](const std::stop_token& stop) { run(work, stop); });
}

void JobRow::run(const Work& work, const std::stop_token& stop)
{
    const auto note = [this](const Progress& progress) {
        const std::scoped_lock lock(progress_mutex_);
        if (std::exchange(progress_, progress).phase != progress.phase) {
            clock_.restart();
        }
    };
    Outcome outcome = Outcome::Done;
    QString sentence;
    QStringList warnings;
    try {
        const JobResult result = work({.on_progress = note, .stop = stop});
        sentence = to_qt(describe(result));
        for (const std::string& warning : result.warnings) {
            warnings << to_qt(printable(warning));
        }
    } catch (const Error& error) {
        outcome = error.kind() == ErrorKind::Cancelled ? Outcome::Cancelled : Outcome::Failed;
        sentence = to_qt(error.what());
    } catch (const std::exception& error) {
        outcome = Outcome::Failed;
        sentence = to_qt(error.what());
    }
    QMetaObject::invokeMethod(
        this,
        [this, outcome, sentence, warnings] {
            if (!warnings.isEmpty()) {
                emit warned(warnings.join('\n'));
            }
            end(outcome, sentence);
        },
        Qt::QueuedConnection);
}

void JobRow::cancel()
{
    thread_.request_stop();
    cancel_->setEnabled(false);
}

void JobRow::show_progress()
{
    const auto [progress, seconds] = [this] {
        const std::scoped_lock lock(progress_mutex_);
        return std::pair(progress_, static_cast<double>(clock_.nsecsElapsed()) / 1e9);
    }();
    if (progress.total_bytes != 0) {
        bar_->setValue(static_cast<int>(100 * progress.done_bytes / progress.total_bytes));
    }
    status_->set_text(cancel_->isEnabled() ? to_qt(describe(progress, seconds)) : tr("cancelling…"));
}

void JobRow::end(Outcome outcome, const QString& sentence)
{
    ticker_.stop();
    cancel_->hide();
    remove_->show();
    bar_->setVisible(outcome == Outcome::Done);
    bar_->setValue(bar_->maximum());
    open_->setVisible(outcome == Outcome::Done);
    switch (outcome) {
    case Outcome::Done: status_->set_text(sentence); break;
    case Outcome::Cancelled: status_->set_text(tr("Cancelled. The destination is as it was.")); break;
    case Outcome::Failed: status_->set_text(tr("Failed: %1").arg(sentence)); break;
    }
    emit ended(outcome == Outcome::Failed ? sentence : QString());
}

} // namespace shardscope::desktop
