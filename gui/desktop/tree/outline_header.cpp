#include "gui/desktop/tree/outline_header.hpp"

#include "core/view/tree/survey.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QContextMenuEvent>
#include <QMenu>
#include <QScopedValueRollback>
#include <QToolButton>

namespace shardscope::desktop {
namespace {

/// Widths come from samples: measuring the rows would read them all.
const char* sample_of(Column column)
{
    switch (column) {
    case Column::Name: return "model.layers.10.self_attn.q_proj";
    case Column::Type: return "bfloat16 ";
    case Column::Extent: return "[151936, 1024]";
    case Column::Size: return "each 100.0 MiB";
    case Column::Placement: return "8 shards on dim 0";
    case Column::Zeros: return "100.0 M";
    case Column::NaNs:
    case Column::Infinities: return "100.0 K";
    default: return "-1.00e+00";
    }
}

} // namespace

OutlineHeader::OutlineHeader(OutlineModel& model)
    : QHeaderView(Qt::Horizontal), model_(model), columns_(new QToolButton(this))
{
    columns_->setObjectName("columns");
    columns_->setText(tr("Columns…"));
    columns_->setToolTip(tr("Choose the columns"));
    columns_->setAutoRaise(true);
    connect(columns_, &QToolButton::clicked, this,
            [this] { offer_columns(columns_->mapToGlobal(columns_->rect().bottomLeft())); });
    connect(this, &QHeaderView::sectionResized, this, &OutlineHeader::place_button);
    connect(this, &QHeaderView::geometriesChanged, this, &OutlineHeader::place_button);
    setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
    setSortIndicator(0, Qt::AscendingOrder);
    setSortIndicatorShown(true);
    setToolTip(tr("Click to sort"));
    connect(this, &QHeaderView::sectionClicked, this,
            [this](int section) { sort_by(OutlineModel::column_at(section)); });
    connect(this, &QHeaderView::sectionResized, this, [this](int section, int /*before*/, int width) {
        if (!is_fitting_ && width != 0) {
            dragged_widths_[OutlineModel::column_at(section)] = width;
        }
    });
    connect(&model.document(), &Document::survey_changed, this, [this] { fit(room_); });
}

int OutlineHeader::width_of(Column column) const
{
    const auto dragged = dragged_widths_.find(column);
    return dragged != dragged_widths_.end() ? dragged->second : fontMetrics().horizontalAdvance(sample_of(column)) + 10;
}

bool OutlineHeader::has_cells(Column column) const
{
    return !is_statistic(column) || model_.document().survey()->is_scanned();
}

void OutlineHeader::fit(int room)
{
    const QScopedValueRollback fitting(is_fitting_, true);
    room_ = room;
    std::map<Column, bool> shown = chosen_;
    shown.try_emplace(model_.order().column, true);
    shown[Column::Name] = true;
    for (const auto& [column, is_shown] : shown) {
        room -= is_shown ? width_of(column) : 0;
    }
    for (const Column column : columns_by_worth(*model_.document().survey())) {
        if (width_of(column) <= room && shown.try_emplace(column, true).second) {
            room -= width_of(column);
        }
    }
    // What is left goes to the names, and if it is ample to the bars beside the sizes too.
    const int bar = 3 * fontMetrics().height();
    const int bar_width = shown[Column::Size] && room >= 3 * bar && !dragged_widths_.contains(Column::Size) ? bar : 0;
    for (int section = 0; section < column_count; ++section) {
        const Column column = OutlineModel::column_at(section);
        setSectionHidden(section, !shown[column]);
        resizeSection(section, width_of(column) + (column == Column::Size ? bar_width : 0) +
                                   (column == Column::Name ? std::max(0, room - bar_width) : 0));
    }
}

void OutlineHeader::sort_by(Column column)
{
    const RowOrder order = model_.order().after_click(column);
    model_.set_order(order);
    setSortIndicator(static_cast<int>(order.column), order.descending ? Qt::DescendingOrder : Qt::AscendingOrder);
    fit(room_);
}

void OutlineHeader::add_column_choices(QMenu& menu)
{
    for (int section = 1; section < column_count; ++section) {
        const Column column = OutlineModel::column_at(section);
        QAction* action = menu.addAction(to_qt(title_of(column)), this, [this, column, section] {
            chosen_[column] = isSectionHidden(section);
            // Nothing else comes or goes by this click.
            for (int other = 1; other < column_count; ++other) {
                if (has_cells(OutlineModel::column_at(other))) {
                    chosen_.try_emplace(OutlineModel::column_at(other), !isSectionHidden(other));
                }
            }
            fit(room_);
        });
        action->setCheckable(true);
        action->setChecked(!isSectionHidden(section));
        action->setEnabled(has_cells(column));
    }
    menu.addSeparator();
    menu.addAction(tr("Those that fit"), this, [this] {
        chosen_.clear();
        dragged_widths_.clear();
        fit(room_);
    });
}

void OutlineHeader::add_sort_choices(QMenu& menu)
{
    for (int section = 0; section < column_count; ++section) {
        const Column column = OutlineModel::column_at(section);
        QAction* action = menu.addAction(to_qt(title_of(column)), this, [this, column] { sort_by(column); });
        action->setCheckable(true);
        action->setChecked(column == model_.order().column);
        action->setEnabled(has_cells(column));
    }
}

void OutlineHeader::place_button()
{
    // At the end of the first title, clear of its sort mark.
    const int width = columns_->sizeHint().width();
    columns_->setGeometry(sectionSize(0) - width - (2 * fontMetrics().height()), 0, width, height() - 1);
}

void OutlineHeader::contextMenuEvent(QContextMenuEvent* event)
{
    offer_columns(event->globalPos());
}

void OutlineHeader::offer_columns(QPoint where)
{
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    add_column_choices(*menu);
    menu->popup(where);
}

} // namespace shardscope::desktop
