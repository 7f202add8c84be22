#include "gui/desktop/tree/outline_view.hpp"

#include "core/model/text.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/tree/node_menu.hpp"
#include "gui/desktop/tree/outline_delegate.hpp"
#include "gui/desktop/tree/outline_header.hpp"

#include <QClipboard>
#include <QGuiApplication>
#include <QKeyEvent>
#include <QMenu>
#include <QScrollBar>

namespace shardscope::desktop {

OutlineView::OutlineView(OutlineModel& model)
    : model_(model), delegate_(new OutlineDelegate(this)), header_(new OutlineHeader(model))
{
    setAccessibleName(tr("Checkpoint tree"));
    setItemDelegate(delegate_);
    setUniformRowHeights(true);
    setAllColumnsShowFocus(true);
    setSelectionMode(ExtendedSelection);
    setTextElideMode(Qt::ElideMiddle);
    setIndentation(16);
    setHeader(header_);
    header_->setSectionsClickable(true);
    header_->setSortIndicatorShown(true);
    QTreeView::setModel(&model);

    connect(this, &QTreeView::expanded, this,
            [this](const QModelIndex& row) { open_.insert(OutlineModel::node_at(row)); });
    connect(this, &QTreeView::collapsed, this,
            [this](const QModelIndex& row) { open_.erase(OutlineModel::node_at(row)); });
    connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
        if (current_ == root_node && currentIndex().isValid()) {
            currentChanged(currentIndex(), currentIndex());
        }
    });
    connect(&model, &OutlineModel::about_to_reorder, this, [this] { keeps_folders_ = true; });
    connect(&model, &OutlineModel::about_to_refold, this, [this] { kept_scroll_ = verticalScrollBar()->value(); });
    connect(&model, &QAbstractItemModel::modelReset, this, &OutlineView::open_folders);
    open_folders();
}

void OutlineView::open_folders()
{
    const FoldedRows& rows = model_.folded();
    const bool is_reordered = std::exchange(keeps_folders_, false);
    const std::vector<NodeId> folders = is_reordered || kept_scroll_
                                            ? std::vector(open_.begin(), open_.end())
                                            : rows.shown().folders_open_at_first(model_.document().outline());
    open_.clear();
    for (const NodeId folder : folders) {
        expand(model_.index_of(rows.row_of(folder)));
    }
    header_->fit(viewport()->width());
    if (is_revealing_) {
        kept_scroll_.reset();
        reveal(current_);
    } else if (is_reordered || kept_scroll_) {
        keep_place();
    } else {
        select_row(rows.row_of(current_));
    }
}

void OutlineView::keep_place()
{
    // What was sorted to the top is what the person wants to see, so the view does not follow the current row.
    setAutoScroll(false);
    setCurrentIndex(model_.index_of(model_.folded().row_of(current_)));
    setAutoScroll(true);
    executeDelayedItemsLayout();
    verticalScrollBar()->setValue(std::exchange(kept_scroll_, std::nullopt).value_or(0));
}

std::vector<NodeId> OutlineView::current_nodes() const
{
    const FoldedRows& rows = model_.folded();
    return is_revealing_ || !rows.hides(current_) ? std::vector{current_} : rows.nodes_of(std::span(&current_, 1));
}

void OutlineView::reveal(NodeId node)
{
    if (!model_.folded().hides(node)) {
        select_row(node);
        is_revealing_ = false;
        return;
    }
    is_revealing_ = true;
    model_.set_apart(node);
    // Even the first of the repeats is news, since its row stood for them all.
    current_ = node;
    emit current_node_changed(node);
}

void OutlineView::select_row(NodeId node)
{
    if (const QModelIndex index = model_.index_of(node); index.isValid()) {
        selectionModel()->setCurrentIndex(index, QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
        scrollTo(index);
    } else if (node == root_node) {
        selectionModel()->clear();
    }
}

QRect OutlineView::handle_rect(const QModelIndex& index) const
{
    QStyleOptionViewItem option;
    initViewItemOption(&option);
    option.rect = visualRect(index);
    return OutlineDelegate::handle_rect(option, index);
}

QRect OutlineView::box_rect(const QModelIndex& index) const
{
    QStyleOptionViewItem option;
    initViewItemOption(&option);
    option.rect = visualRect(index);
    return delegate_->box_rect(option, index);
}

std::vector<NodeId> OutlineView::selected_nodes() const
{
    // By ranges, since selectedRows() takes quadratic time.
    std::vector<NodeId> nodes;
    for (const QItemSelectionRange& range : selectionModel()->selection()) {
        const auto siblings = model_.folded().shown().children(OutlineModel::node_at(range.parent()));
        nodes.insert(nodes.end(), siblings.begin() + range.top(), siblings.begin() + range.bottom() + 1);
    }
    if (nodes.empty() && currentIndex().isValid()) {
        nodes.push_back(OutlineModel::node_at(currentIndex()));
    }
    return nodes;
}

void OutlineView::toggle_selected()
{
    model_.toggle(selected_nodes());
}

void OutlineView::copy_paths()
{
    std::vector<std::string> paths;
    for (const NodeId node : model_.folded().nodes_of(selected_nodes())) {
        paths.push_back(printable(model_.document().outline()[node].path));
    }
    if (!paths.empty()) {
        QGuiApplication::clipboard()->setText(to_qt(join(paths, "\n")));
    }
}

void OutlineView::contextMenuEvent(QContextMenuEvent* event)
{
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    const QModelIndex row = currentIndex().siblingAtColumn(0);
    const NodeId node = OutlineModel::node_at(row);
    menu->addAction(tr("&Tick or untick\tSpace"), this, &OutlineView::toggle_selected)->setEnabled(row.isValid());
    if (row.isValid()) {
        add_node_actions(*menu, model_.document(), model_.folded().nodes_of(std::span(&node, 1)));
    }
    menu->addSeparator();
    menu->addAction(tr("&Copy path\tCtrl+C"), this, &OutlineView::copy_paths)->setEnabled(row.isValid());
    if (const QString handle = row.data(OutlineModel::handle_role).toString(); !handle.isEmpty()) {
        menu->addAction(handle, this, [this, node] { model_.press_handle(node); });
    }
    menu->addAction(tr("Collapse &all"), this, &QTreeView::collapseAll);
    menu->addSeparator();
    header_->add_sort_choices(*menu->addMenu(tr("&Sort by")));
    header_->add_column_choices(*menu->addMenu(tr("C&olumns")));
    menu->popup(event->globalPos());
}

bool OutlineView::press_box(const QMouseEvent& event)
{
    const QModelIndex index = indexAt(event.pos());
    if (event.button() == Qt::LeftButton && index.column() == 0 && handle_rect(index).contains(event.pos())) {
        // The second click of a double click would meet the opposite handle.
        if (event.type() == QEvent::MouseButtonPress) {
            model_.press_handle(OutlineModel::node_at(index));
        }
        box_pressed_ = true;
        return true;
    }
    box_pressed_ = event.button() == Qt::LeftButton && OutlineModel::column_at(index.column()) == Column::Name &&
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
    header_->fit(viewport()->width());
    QTreeView::resizeEvent(event);
}

void OutlineView::keyPressEvent(QKeyEvent* event)
{
    if (event->key() == Qt::Key_Space && event->modifiers() == Qt::NoModifier) {
        toggle_selected();
    } else if (event->matches(QKeySequence::Copy)) {
        copy_paths();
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
    // After repeats have folded or unfolded, the same node is no news.
    if ((is_revealing_ || kept_scroll_) && OutlineModel::node_at(current) == current_) {
        return;
    }
    is_revealing_ = false;
    // Taking the focus makes the first row current, but the subject stays the whole tree until a row is chosen.
    if (previous.isValid() || current_ != root_node || selectionModel()->hasSelection()) {
        current_ = OutlineModel::node_at(current);
        emit current_node_changed(current_);
    }
}

void OutlineView::dataChanged(const QModelIndex& /*first*/, const QModelIndex& /*last*/, const QList<int>& /*roles*/)
{
    // Ticks never change a row's height or children, which QTreeView would look at again, row by row.
    viewport()->update();
}

} // namespace shardscope::desktop
