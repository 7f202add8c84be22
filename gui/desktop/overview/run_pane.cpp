#include "gui/desktop/overview/run_pane.hpp"

#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/overview/legend_view.hpp"
#include "gui/desktop/overview/run_line.hpp"

#include <QBoxLayout>
#include <QPushButton>

#include <utility>

namespace shardscope::desktop {

RunPane::RunPane(OpenCheckpointPtr opened)
    : opened_(std::move(opened)), legend_(new LegendView("run_legend", tr("Curves"))),
      subject_(new ElidedLabel("trace_subject")), trace_(new QPushButton(tr("Trace"))),
      line_(new RunLine(static_cast<int>(opened_->around.step))), reading_(plain_label("run_reading"))
{
    auto* title = new QLabel(tr("Run"));
    emphasize(title);
    reading_->setAlignment(Qt::AlignTop);
    reading_->setFixedHeight(2 * fontMetrics().lineSpacing() + 2);
    trace_->setObjectName("trace");
    trace_->setToolTip(tr("Read the selected tensors in every step, for their norm and their change"));
    auto* tools = new QHBoxLayout;
    tools->setSpacing(10);
    tools->addWidget(title);
    tools->addWidget(legend_, 1);
    tools->addWidget(subject_);
    tools->addWidget(trace_);
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(0, 4, 0, 0);
    column->setSpacing(2);
    column->addLayout(tools);
    column->addWidget(line_);
    column->addWidget(reading_);

    connect(line_, &RunLine::step_activated, this, &RunPane::step_requested);
    connect(line_, &Chart::described, this,
            [this](const QString& sentence) { reading_->setText(sentence.isEmpty() ? verdict_ : sentence); });
    connect(&ticker_, &QTimer::timeout, this,
            [this] { reading_->setText(tr("Reading the steps… %1%").arg(tracing_.percent())); });
    connect(trace_, &QPushButton::clicked, this,
            [this] { tracing_.is_running() ? finish(tr("Cancelled.")) : read(nodes_); });
    subject_->setMaximumWidth(fontMetrics().averageCharWidth() * 40);
    set_subject({root_node}, subject_name(opened_->outline, root_node));
    read({});
}

void RunPane::set_subject(std::vector<NodeId> nodes, std::string name)
{
    nodes_ = std::move(nodes);
    name_ = std::move(name);
    subject_->set_text(to_qt(name_));
}

void RunPane::read(std::vector<NodeId> nodes)
{
    trace_->setText(tr("Cancel"));
    ticker_.start(100);
    tracing_.start(
        [opened = opened_, nodes = std::move(nodes), name = name_](const WorkOptions& work) {
            return trace_run(opened->around.steps, opened->merge,
                             trace_subject(opened->outline, opened->real, nodes, name), Face::Window, work);
        },
        [this](RunTrace trace) {
            std::vector<Swatch> keys;
            keys.reserve(trace.curves.size());
            for (const TraceCurve& curve : trace.curves) {
                keys.push_back(curve.key);
            }
            legend_->show_swatches(std::move(keys));
            finish(to_qt(trace.verdict));
            line_->show_trace(std::move(trace));
        },
        [this](const QString& sentence) { finish(sentence); });
}

void RunPane::finish(const QString& sentence)
{
    tracing_.stop();
    ticker_.stop();
    trace_->setText(tr("Trace"));
    verdict_ = sentence;
    reading_->setText(sentence);
}

} // namespace shardscope::desktop
