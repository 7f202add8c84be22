#include "gui/desktop/outline_view.hpp"

#include "gui/desktop/outline_delegate.hpp"

#include <QHeaderView>
#include <QKeyEvent>

namespace shardscope::desktop {

OutlineView::OutlineView(OutlineModel& model) : model_(model), delegate_(new OutlineDelegate(this))
{
    setAccessibleName(tr("Checkpoint tree"));
    setItemDelegate(delegate_);
    setUniformRowHeights(true);
    setAllColumnsShowFocus(true);
    setSelectionMode(ExtendedSelection);
    setTextElideMode(Qt::ElideMiddle);
    setIndentation(16);
    QTreeView::setModel(&model);

    // Widths come from samples: measuring the rows would read them all.
    const auto fit = [this](int column, const QString& sample) {
        header()->resizeSection(column, fontMetrics().horizontalAdvance(sample) + 14);
    };
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(OutlineModel::NameColumn, QHeaderView::Stretch);
    fit(OutlineModel::DTypeColumn, "complex64");
    fit(OutlineModel::ShapeColumn, "[1, 1, 1024, 1024]");
    fit(OutlineModel::SizeColumn, "1000.0 MiB and a bar");
    fit(OutlineModel::LayoutColumn, "8 shards on dim 0");

    connect(&model, &QAbstractItemModel::modelReset, this, &OutlineView::open_folders);
    open_folders();
}

void OutlineView::open_folders()
{
    for (const NodeId folder : model_.rows().folders_to_open(model_.rows().is_filtered() ? 500 : 30)) {
        expand(model_.index_of(folder));
    }
    reveal(current_);
}

void OutlineView::reveal(NodeId node)
{
    if (const QModelIndex index = model_.index_of(node); index.isValid()) {
        setCurrentIndex(index);
        scrollTo(index);
    }
}

QRect OutlineView::box_rect(const QModelIndex& index) const
{
    QStyleOptionViewItem option;
    initViewItemOption(&option);
    option.rect = visualRect(index);
    return delegate_->box_rect(option, index);
}

void OutlineView::toggle_selected()
{
    // By ranges, since selectedRows() takes quadratic time.
    std::vector<NodeId> nodes;
    for (const QItemSelectionRange& range : selectionModel()->selection()) {
        const auto siblings = model_.rows().children(OutlineModel::node_at(range.parent()));
        nodes.insert(nodes.end(), siblings.begin() + range.top(), siblings.begin() + range.bottom() + 1);
    }
    if (nodes.empty() && currentIndex().isValid()) {
        nodes.push_back(OutlineModel::node_at(currentIndex()));
    }
    model_.toggle(nodes);
}

bool OutlineView::press_box(const QMouseEvent& event)
{
    const QModelIndex index = indexAt(event.pos());
    box_pressed_ = event.button() == Qt::LeftButton && index.column() == OutlineModel::NameColumn &&
                   box_rect(index).adjusted(-2, -4, 2, 4).contains(event.pos());
    if (box_pressed_) {
        if (!selectionModel()->isSelected(index)) {
            selectionModel()->setCurrentIndex(index, QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
        }
        toggle_selected();
    }
    return box_pressed_;
}

void OutlineView::resizeEvent(QResizeEvent* event)
{
    // Names matter most. The Node tab has what gives way.
    const bool is_narrow = width() < 85 * fontMetrics().averageCharWidth();
    if (is_narrow != isColumnHidden(OutlineModel::DTypeColumn)) {
        setColumnHidden(OutlineModel::DTypeColumn, is_narrow);
        setColumnHidden(OutlineModel::LayoutColumn, is_narrow);
        const int bar_width = fontMetrics().horizontalAdvance(" and a bar") + 8;
        setColumnWidth(OutlineModel::SizeColumn,
                       columnWidth(OutlineModel::SizeColumn) + (is_narrow ? -bar_width : bar_width));
    }
    QTreeView::resizeEvent(event);
}

void OutlineView::keyPressEvent(QKeyEvent* event)
{
    if (event->key() == Qt::Key_Space && event->modifiers() == Qt::NoModifier) {
        toggle_selected();
    } else {
        QTreeView::keyPressEvent(event);
    }
}

void OutlineView::mousePressEvent(QMouseEvent* event)
{
    if (!press_box(*event)) {
        QTreeView::mousePressEvent(event);
    }
}

void OutlineView::mouseDoubleClickEvent(QMouseEvent* event)
{
    if (!press_box(*event)) {
        QTreeView::mouseDoubleClickEvent(event);
    }
}

void OutlineView::mouseMoveEvent(QMouseEvent* event)
{
    if (!box_pressed_) {
        QTreeView::mouseMoveEvent(event);
    }
}

void OutlineView::mouseReleaseEvent(QMouseEvent* event)
{
    if (!std::exchange(box_pressed_, false)) {
        QTreeView::mouseReleaseEvent(event);
    }
}

void OutlineView::currentChanged(const QModelIndex& current, const QModelIndex& previous)
{
    QTreeView::currentChanged(current, previous);
    current_ = OutlineModel::node_at(current);
    emit current_node_changed(current_);
}

void OutlineView::dataChanged(const QModelIndex& /*first*/, const QModelIndex& /*last*/, const QList<int>& /*roles*/)
{
    // Ticks never change a row's height or children, which QTreeView would look at again, row by row.
    viewport()->update();
}

} // namespace shardscope::desktop
