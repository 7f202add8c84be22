#include "gui/desktop/jobs/job_row.hpp"

#include "core/model/text.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>
#include <QProgressBar>
#include <QPushButton>

namespace shardscope::desktop {

JobRow::JobRow(const QString& title, Task::Work work)
    : bar_(new QProgressBar), status_(new ElidedLabel("job_status")), cancel_(new QPushButton(tr("Cancel"))),
      open_(new QPushButton(tr("Open result"))), remove_(new QPushButton(tr("Clear"))),
      task_(std::move(work), {}, Face::Window)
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

    connect(&ticker_, &QTimer::timeout, this, &JobRow::show_status);
    ticker_.start(100);
    status_->set_text(tr("starting…"));
}

void JobRow::cancel()
{
    task_.cancel();
    cancel_->setEnabled(false);
}

void JobRow::show_status()
{
    const Task::Status status = task_.status();
    const QString text = to_qt(status.text);
    if (status.state == Task::State::Running) {
        if (status.progress.total_bytes != 0) {
            bar_->setValue(static_cast<int>(100 * status.progress.done_bytes / status.progress.total_bytes));
        }
        status_->set_text(cancel_->isEnabled() ? text : tr("cancelling…"));
        return;
    }
    const bool has_failed = status.state == Task::State::Failed;
    ticker_.stop();
    cancel_->hide();
    remove_->show();
    bar_->setVisible(status.state == Task::State::Done);
    bar_->setValue(bar_->maximum());
    open_->setVisible(status.state == Task::State::Done);
    status_->set_text(has_failed ? tr("Failed: %1").arg(text) : text);
    if (!status.warnings.empty()) {
        emit warned(to_qt(join(status.warnings, "\n")));
    }
    emit ended(has_failed ? text : QString());
}

} // namespace shardscope::desktop
