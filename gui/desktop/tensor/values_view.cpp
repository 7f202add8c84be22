#include "gui/desktop/tensor/values_view.hpp"

#include "core/model/text.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/tensor/histogram_pane.hpp"
#include "gui/desktop/tensor/slice_chooser.hpp"
#include "gui/desktop/tensor/value_exporter.hpp"
#include "gui/desktop/tensor/value_plot.hpp"
#include "gui/desktop/tensor/value_table.hpp"

#include <QBoxLayout>
#include <QButtonGroup>
#include <QStackedLayout>

namespace shardscope::desktop {

ValuesView::ValuesView(QWidget* parent)
    : QWidget(parent), pages_(new QStackedLayout(this)), message_(plain_label("values_message")),
      modes_(new QButtonGroup(this)), stack_(new QStackedLayout), histogram_(new HistogramPane),
      chooser_(new SliceChooser),
      exporter_(new ValueExporter([this] { return subject_; }, [this] { return pane()->grab().toImage(); })),
      read_out_(new ElidedLabel("values_read_out")), summary_(plain_label("values_summary")),
      notice_(plain_label("values_notice"))
{
    auto* plot = new ValuePlot;
    auto* table = new ValueTable;
    panes_ = {plot, table, histogram_};
    message_->setAlignment(Qt::AlignCenter);
    message_->setMargin(16);
    message_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);

    auto* content = new QWidget;
    auto* column = new QVBoxLayout(content);
    column->setContentsMargins(4, 4, 4, 2);
    column->setSpacing(3);
    column->addLayout(make_tool_row());
    column->addWidget(chooser_);
    column->addLayout(stack_, 1);
    column->addWidget(read_out_);
    column->addWidget(summary_);
    column->addWidget(notice_);
    pages_->addWidget(message_);
    pages_->addWidget(content);

    for (ValuePane* each : panes_) {
        stack_->addWidget(each);
        connect(each, &ValuePane::described, this, [this, each](const QString& sentence) {
            if (each == pane()) {
                describe_pointed(sentence);
            }
        });
    }
    connect(plot, &ValuePlot::activated, this, [this, table](const SliceWindow& place) {
        choose_pane(stack_->indexOf(table));
        table->go_to(place);
        table->setFocus();
    });
    connect(chooser_, &SliceChooser::chosen, this,
            [this](const ValueSlice& slice) { set_subject({subject_.source, subject_.position, slice}); });
    connect(exporter_, &ValueExporter::reported, this, [this](const QString& sentence) {
        notice_->setText(sentence);
        notice_->show();
    });
    notice_->hide();
    choose_pane(0);
}

ValuesView::~ValuesView()
{
    release_in_background(std::move(subject_.source));
}

QLayout* ValuesView::make_tool_row()
{
    auto* row = new QHBoxLayout;
    row->setSpacing(2);
    const std::array captions{tr("Picture"), tr("Table"), tr("Histogram")};
    for (int i = 0; i < std::ssize(panes_); ++i) {
        auto* button = new QToolButton;
        button->setText(captions.at(i));
        button->setObjectName("show_" + panes_.at(i)->objectName());
        button->setCheckable(true);
        connect(button, &QToolButton::toggled, this, [button](bool checked) {
            // In a dark palette, a pressed button looks much like the others.
            QFont face = button->font();
            face.setBold(checked);
            button->setFont(face);
        });
        modes_->addButton(button, i);
        row->addWidget(button);
    }
    connect(modes_, &QButtonGroup::idClicked, this, &ValuesView::choose_pane);
    row->addStretch(1);
    for (const ValuePane* each : panes_) {
        row->addWidget(each->tools());
    }
    row->addSpacing(6);
    row->addWidget(exporter_);
    return row;
}

ValuePane* ValuesView::pane() const
{
    return panes_.at(modes_->checkedId() < 0 ? 0 : modes_->checkedId());
}

void ValuesView::choose_pane(int index)
{
    modes_->button(index)->setChecked(true);
    for (const ValuePane* each : panes_) {
        each->tools()->setVisible(each == pane());
    }
    chooser_->setVisible(subject_.slice.shape.size() > 1 && pane() != histogram_);
    stack_->setCurrentIndex(index);
    describe_pointed({});
}

void ValuesView::describe_pointed(const QString& sentence)
{
    read_out_->set_text(sentence.isEmpty() ? pane()->hint() : sentence);
    QFont face = font();
    face.setItalic(sentence.isEmpty());
    read_out_->setFont(face);
}

void ValuesView::set_subject(LeafSlice subject)
{
    if (subject.source != subject_.source) {
        release_in_background(std::move(subject_.source));
    }
    subject_ = std::move(subject);
    for (ValuePane* each : panes_) {
        each->show_slice(subject_);
    }
    notice_->hide();
}

void ValuesView::show_message(const QString& sentence)
{
    summarizing_.stop();
    message_->setText(sentence);
    pages_->setCurrentWidget(message_);
    set_subject({});
}

void ValuesView::show_leaf(SourcePtr source, std::size_t leaf)
{
    if (source == subject_.source && leaf == subject_.position) {
        return;
    }
    if (const auto sentence = instead_of_elements(source->checkpoint().leaves.at(leaf))) {
        show_message(to_qt(*sentence));
        return;
    }
    const TensorType type = *source->checkpoint().leaves[leaf].type;
    const bool keeps_slice = subject_.source && subject_.slice.shape == type.shape;
    const ValueSlice slice = keeps_slice ? subject_.slice : ValueSlice::usual(type.shape);
    // Hidden meanwhile, the panes start to read only once they have their size.
    const bool is_scalar = element_count(type.shape) == 1;
    if (!keeps_slice || is_scalar) {
        message_->clear();
        pages_->setCurrentWidget(message_);
    }
    summary_->setText(tr("%1 · computing statistics…").arg(to_qt(describe(type))));
    set_subject({std::move(source), leaf, slice});
    if (!is_scalar) {
        chooser_->set_slice(slice);
        choose_pane(modes_->checkedId());
        pages_->setCurrentIndex(1);
    }
    summarizing_.stop();
    summarized_ = false;
    summarize();
}

void ValuesView::protect(std::vector<std::string> locations)
{
    exporter_->protect(std::move(locations));
}

void ValuesView::summarize()
{
    if (summarized_ || summarizing_.is_running() || !subject_.source || !isVisible()) {
        return;
    }
    const QString type = to_qt(describe(*subject_.leaf().type));
    if (element_count(subject_.slice.shape) == 1) {
        summarizing_.start(
            [subject = subject_](const WorkOptions& /*options*/) {
                statistics_of(subject); // Completes any checksum.
                return read_tile(subject, subject.slice.whole()).text(0, 0);
            },
            [this, type](const std::string& text) {
                summarized_ = true;
                message_->setText(
                    QString("%1 (%2) = %3").arg(to_qt(printable(quoted_name(subject_.leaf()))), type, to_qt(text)));
            },
            [this](const QString& sentence) { message_->setText(sentence); });
        return;
    }
    summarizing_.start([subject = subject_](const WorkOptions& options) { return statistics_of(subject, options); },
                       [this, type](const Statistics& statistics) {
                           summarized_ = true;
                           summary_->setText(type + " · " + to_qt(statistics_line(statistics)));
                           histogram_->set_statistics(statistics);
                       },
                       [this](const QString& sentence) {
                           summarized_ = true;
                           summary_->setText(tr("Damaged, so what is shown may be wrong: %1").arg(sentence));
                           histogram_->set_damaged();
                       });
}

void ValuesView::showEvent(QShowEvent* /*event*/)
{
    summarize();
}

void ValuesView::hideEvent(QHideEvent* /*event*/)
{
    summarizing_.stop();
}

} // namespace shardscope::desktop
