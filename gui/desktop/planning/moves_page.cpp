#include "gui/desktop/planning/moves_page.hpp"

#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/view/plan/check_text.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/planning/rank_charts.hpp"
#include "gui/desktop/planning/shard_map_view.hpp"

#include <QBoxLayout>
#include <QLineEdit>

namespace shardscope::desktop {

MovesPage::MovesPage()
    : map_(new ShardMapView), traffic_(new TrafficView), loads_(new LoadView), readout_(plain_label("readout")),
      rank_memory_(new QLineEdit), totals_(plain_label("plan_totals"))
{
    auto* columns = new QHBoxLayout;
    columns->setSpacing(14);
    columns->addLayout(make_tensor_column(), 3);
    columns->addLayout(make_rank_column(), 2);

    rank_memory_->setObjectName("rank_memory");
    rank_memory_->setPlaceholderText(tr("e.g. 80GB"));
    rank_memory_->setFixedWidth(fontMetrics().horizontalAdvance("1000.0 MiB") + 16);
    connect(rank_memory_, &QLineEdit::textEdited, this, &MovesPage::take_rank_memory);
    auto* label = new QLabel(tr("Ran&k memory"));
    label->setBuddy(rank_memory_);
    auto* footer = new QHBoxLayout;
    footer->setSpacing(6);
    footer->addWidget(totals_, 1);
    footer->addWidget(label);
    footer->addWidget(rank_memory_);

    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(0, 4, 0, 0);
    column->setSpacing(4);
    column->addLayout(columns, 1);
    column->addLayout(footer);
}

QLayout* MovesPage::make_tensor_column()
{
    auto* title = new ElidedLabel("map_title");
    emphasize(title);
    title->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    QLabel* reading = plain_label("reading");
    reading->setAlignment(Qt::AlignTop);
    // Its text follows the pointer, and must not move the map from under it.
    reading->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    reading->setFixedHeight(3 * fontMetrics().lineSpacing());
    connect(map_, &ShardMapView::titled, title, &ElidedLabel::set_text);
    connect(map_, &Chart::described, reading, &QLabel::setText);
    auto* column = new QVBoxLayout;
    column->setSpacing(2);
    column->addWidget(title);
    column->addWidget(map_, 1);
    column->addWidget(reading);
    return column;
}

QLayout* MovesPage::make_rank_column()
{
    auto* title = new QLabel(tr("All tensors"));
    emphasize(title);
    readout_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    readout_->setAlignment(Qt::AlignTop);
    readout_->setFixedHeight(2 * fontMetrics().lineSpacing());
    connect(traffic_, &Chart::described, this, &MovesPage::read_out);
    connect(loads_, &Chart::described, this, &MovesPage::read_out);
    auto* column = new QVBoxLayout;
    column->setSpacing(2);
    column->addWidget(title);
    column->addWidget(traffic_, 3);
    column->addWidget(loads_, 1);
    column->addWidget(readout_);
    return column;
}

void MovesPage::show_plan(const PlanPreviewPtr& preview)
{
    traffic_->show_traffic(preview->traffic);
    loads_->show_loads(preview->check());
    // Telling the weights from the other state takes a look at every leaf's name.
    const auto show_totals = [this](const QString& text) { totals_->setText(text); };
    totalling_.start(
        [preview] {
            return to_qt(describe(preview->traffic) + "\n" + describe_load(preview->plan(), preview->check()));
        },
        show_totals, show_totals);
}

void MovesPage::show_node(const PlanPreviewPtr& preview, const OpenCheckpointPtr& opened, NodeId node)
{
    map_->show_entry(preview, [preview, opened, node] { return entry_to_show(*preview, opened->outline, node); });
}

void MovesPage::show_entry(const PlanPreviewPtr& preview, std::size_t entry, std::optional<std::size_t> problem)
{
    map_->show_entry(preview, [entry] { return entry; }, problem);
}

void MovesPage::set_rank_memory(std::optional<std::uint64_t> size_bytes)
{
    rank_memory_->setText(size_bytes ? to_qt(format_bytes(*size_bytes)) : QString());
}

void MovesPage::take_rank_memory()
{
    std::optional<std::uint64_t> size_bytes;
    rank_memory_fault_.clear();
    try {
        if (const QString text = rank_memory_->text().trimmed(); !text.isEmpty()) {
            size_bytes = parse_size_bytes(text.toStdString());
        }
    } catch (const Error&) {
        rank_memory_fault_ = tr("No limit: give a size such as 80GB");
    }
    read_out({});
    emit rank_memory_changed(size_bytes);
}

void MovesPage::read_out(const QString& sentence)
{
    const QString idle = rank_memory_fault_.isEmpty() ? tr("Point at a shard, a cell or a bar") : rank_memory_fault_;
    readout_->setText(sentence.isEmpty() ? idle : sentence);
}

} // namespace shardscope::desktop
