#include "gui/desktop/jobs/job_list.hpp"

#include <QBoxLayout>

#include <algorithm>

namespace shardscope::desktop {

JobList::JobList() : rows_(new QVBoxLayout)
{
    setAccessibleName(tr("Jobs"));
    setFrameShape(NoFrame);
    setFocusPolicy(Qt::NoFocus);
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    rows_->setContentsMargins({});
    rows_->setSpacing(4);
    auto* content = new QWidget;
    content->setLayout(rows_);
    setWidget(content);
    hide();
}

void JobList::start(const QString& verb, const QString& destination, Task::Work work)
{
    auto* row = new JobRow(verb + " → " + destination, std::move(work));
    rows_->insertWidget(0, row);
    connect(row, &JobRow::open_requested, this, [this, destination] { emit open_requested(destination); });
    connect(row, &QObject::destroyed, this, &JobList::fit_rows, Qt::QueuedConnection);
    connect(row, &JobRow::warned, this, [this, destination](const QString& sentences) {
        emit warned(tr("%1 is written, but note:\n%2").arg(destination, sentences));
    });
    connect(row, &JobRow::ended, this, [this, verb](const QString& fault) {
        if (!fault.isEmpty()) {
            emit failed(tr("%1 failed: %2").arg(verb, fault));
        }
        if (!is_busy()) {
            emit idle();
        }
    });
    fit_rows();
}

bool JobList::is_busy() const
{
    return std::ranges::any_of(findChildren<JobRow*>(), &JobRow::is_running);
}

void JobList::cancel_all()
{
    for (JobRow* row : findChildren<JobRow*>()) {
        row->cancel();
    }
}

void JobList::fit_rows()
{
    constexpr int most_shown = 3;
    const int shown = std::min(rows_->count(), most_shown);
    if (shown > 0) {
        const int row_height = rows_->itemAt(0)->widget()->sizeHint().height();
        setFixedHeight((shown * (row_height + rows_->spacing())) - rows_->spacing());
    }
    setVisible(shown > 0);
}

} // namespace shardscope::desktop
