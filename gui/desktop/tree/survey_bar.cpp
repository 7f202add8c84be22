#include "gui/desktop/tree/survey_bar.hpp"

#include "core/view/tree/survey_text.hpp"
#include "gui/desktop/base/buttons.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>
#include <QCoreApplication>
#include <QListWidget>
#include <QProgressBar>

namespace shardscope::desktop {
namespace {

struct Outcome {
    std::shared_ptr<const Survey> survey;
    std::string summary;
    std::vector<Alarm> alarms;
};

Outcome perform(SurveyBar::Task task, const Survey& before, const RealValues& real, const WorkOptions& options)
{
    constexpr std::size_t most_alarms = 1000;
    const bool is_scan = task == SurveyBar::Task::Scan;
    const auto survey =
        std::make_shared<const Survey>(is_scan ? before.scanned(real, options) : before.verified(*real.saved, options));
    return {survey, is_scan ? scan_summary(*survey) : survey->verdict(), alarms_of(*survey, most_alarms)};
}

void list_alarms(QListWidget& list, const std::vector<Alarm>& alarms)
{
    constexpr qsizetype longest = 600;
    list.clear();
    for (const Alarm& alarm : alarms) {
        auto* item = new QListWidgetItem(to_qt(alarm.sentence).left(longest));
        item->setToolTip(plain_tooltip(item->text()));
        item->setData(Qt::UserRole, static_cast<qulonglong>(alarm.node));
        list.addItem(item);
    }
    list.setFixedHeight((std::min(list.count(), 3) * list.sizeHintForRow(0)) + 6);
}

} // namespace

SurveyBar::SurveyBar(Document& document, QAction* skip_damaged)
    : document_(document), status_(new ElidedLabel("survey_status")), bar_(new QProgressBar),
      skip_damaged_(button_for(skip_damaged)), close_(new QPushButton), alarms_(new QListWidget)
{
    bar_->setFixedWidth(170);
    close_->setObjectName("close_survey");
    alarms_->setObjectName("alarms");
    alarms_->setAccessibleName(tr("Findings"));
    alarms_->setUniformItemSizes(true);
    alarms_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    auto* row = new QHBoxLayout;
    row->addWidget(status_, 1);
    row->addWidget(bar_);
    row->addWidget(skip_damaged_);
    row->addWidget(close_);
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins({});
    column->setSpacing(4);
    column->addLayout(row);
    column->addWidget(alarms_);
    hide();

    const auto go_to = [this](const QListWidgetItem* item) {
        if (item != nullptr) {
            emit node_activated(item->data(Qt::UserRole).toULongLong());
        }
    };
    connect(alarms_, &QListWidget::itemClicked, this, go_to);
    connect(alarms_, &QListWidget::itemActivated, this, go_to);
    connect(alarms_, &QListWidget::itemSelectionChanged, this,
            [this, go_to] { go_to(alarms_->selectedItems().value(0)); });
    connect(close_, &QPushButton::clicked, this, [this] {
        stop();
        hide();
    });
    connect(&ticker_, &QTimer::timeout, this, [this] { bar_->setValue(reading_.percent()); });
    // The program waits for its background work before it ends.
    connect(QCoreApplication::instance(), &QCoreApplication::aboutToQuit, this, &SurveyBar::stop);
}

SurveyBar::~SurveyBar()
{
    alarms_->disconnect(this);
}

void SurveyBar::start(Task task)
{
    if (running_ == task) {
        return;
    }
    running_ = task;
    bar_->setValue(0);
    ticker_.start(100);
    show_state(task == Task::Scan ? tr("Scanning every tensor…") : tr("Reading and checking everything…"));

    reading_.start([task, opened = document_.opened(), before = document_.survey()](
                       const WorkOptions& options) { return perform(task, *before, opened->real, options); },
                   [this](const Outcome& outcome) {
                       stop();
                       document_.set_survey(outcome.survey);
                       list_alarms(*alarms_, outcome.alarms);
                       show_state(to_qt(outcome.summary));
                   },
                   [this](const QString& sentence) {
                       stop();
                       hide();
                       emit document_.failed(sentence);
                   });
}

void SurveyBar::stop()
{
    running_.reset();
    reading_.stop();
    ticker_.stop();
}

void SurveyBar::show_state(const QString& sentence)
{
    status_->set_text(sentence);
    bar_->setVisible(running_.has_value());
    close_->setText(running_ ? tr("Cancel") : tr("Dismiss"));
    skip_damaged_->setVisible(!running_ && document_.survey()->damaged(root_node) != 0);
    alarms_->setVisible(!running_ && alarms_->count() != 0);
    show();
}

} // namespace shardscope::desktop
