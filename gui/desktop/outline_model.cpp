#include "gui/desktop/outline_model.hpp"

#include "core/inspect/row_text.hpp"
#include "core/model/text.hpp"
#include "gui/desktop/plain_text.hpp"
#include "gui/desktop/theme.hpp"

namespace shardscope::desktop {
namespace {

Qt::CheckState check_state(Tick tick)
{
    if (tick == Tick::Mixed) {
        return Qt::PartiallyChecked;
    }
    return tick == Tick::Restored ? Qt::Checked : Qt::Unchecked;
}

} // namespace

OutlineModel::OutlineModel(Document& document, QObject* parent)
    : QAbstractItemModel(parent), document_(document), rows_(document.opened(), &document.opened()->rows),
      visited_(document.outline().size())
{
    connect(&document, &Document::selection_changed, this, &OutlineModel::announce_ticks);
}

QModelIndex OutlineModel::index_of(NodeId node) const
{
    return node == root_node || !rows_->shows(node) ? QModelIndex()
                                                    : createIndex(static_cast<int>(rows_->row(node)), 0, node);
}

void OutlineModel::set_filter(const QString& filter)
{
    filtering_.start(
        [opened = document_.opened(), words = filter.toStdString()] {
            return std::make_shared<const OutlineRows>(opened->outline, words);
        },
        [this](std::shared_ptr<const OutlineRows> rows) {
            beginResetModel();
            release_in_background(std::exchange(rows_, std::move(rows)));
            visited_.assign(visited_.size(), false);
            endResetModel();
        },
        [this](const QString& sentence) { emit document_.failed(sentence); });
}

void OutlineModel::toggle(std::span<const NodeId> nodes)
{
    document_.select(document_.selection().toggled(nodes, *rows_), tr("Tick"));
}

void OutlineModel::announce_ticks()
{
    for (NodeId node = 0; node < visited_.size(); ++node) {
        if (visited_[node]) {
            const QModelIndex folder = index_of(node);
            emit dataChanged(index(0, 0, folder), index(rowCount(folder) - 1, ColumnCount - 1, folder));
        }
    }
}

QModelIndex OutlineModel::index(int row, int column, const QModelIndex& parent) const
{
    if (row < 0 || row >= rowCount(parent) || column < 0 || column >= ColumnCount) {
        return {};
    }
    visited_[node_at(parent)] = true;
    return createIndex(row, column, rows_->children(node_at(parent))[static_cast<std::size_t>(row)]);
}

QModelIndex OutlineModel::parent(const QModelIndex& child) const
{
    return index_of(document_.outline()[node_at(child)].parent);
}

int OutlineModel::rowCount(const QModelIndex& parent) const
{
    return parent.column() > 0 ? 0 : static_cast<int>(rows_->children(node_at(parent)).size());
}

int OutlineModel::columnCount(const QModelIndex& /*parent*/) const
{
    return ColumnCount;
}

QString OutlineModel::text(NodeId node, int column) const
{
    if (column == NameColumn) {
        return to_qt(document_.outline()[node].name);
    }
    const RowText row = row_text(document_.outline(), node);
    switch (column) {
    case DTypeColumn: return to_qt(row.dtype);
    case ShapeColumn: return to_qt(row.shape);
    case SizeColumn: return to_qt(row.size);
    default: return to_qt(row.layout);
    }
}

QVariant OutlineModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid()) {
        return {};
    }
    const Outline& outline = document_.outline();
    const NodeId node = node_at(index);
    const Tick tick = document_.selection().tick(node);
    const bool is_name = index.column() == NameColumn;
    switch (role) {
    case Qt::DisplayRole: return text(node, index.column());
    case Qt::ToolTipRole:
        return plain_tooltip(is_name ? to_qt(printable(outline[node].path)) : text(node, index.column()));
    case Qt::CheckStateRole: return is_name ? QVariant(check_state(tick)) : QVariant();
    case Qt::ForegroundRole: return tick == Tick::Placeholder ? QVariant(dimmed_color({})) : QVariant();
    case Qt::AccessibleDescriptionRole:
    case status_role: return to_qt(row_status(outline, document_.selection(), node));
    case damaged_role: return outline[node].damaged != 0;
    case share_role:
        return static_cast<double>(outline[node].size_bytes) /
               std::max(1.0, static_cast<double>(outline[root_node].size_bytes));
    default: return {};
    }
}

QVariant OutlineModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    if (orientation != Qt::Horizontal || role != Qt::DisplayRole) {
        return {};
    }
    return QStringList{tr("Name"), tr("dtype"), tr("Shape"), tr("Size"), tr("Layout")}.value(section);
}

Qt::ItemFlags OutlineModel::flags(const QModelIndex& index) const
{
    // Not ItemIsUserCheckable: the view toggles, since one click can act on many rows.
    return index.isValid() ? Qt::ItemIsEnabled | Qt::ItemIsSelectable : Qt::NoItemFlags;
}

} // namespace shardscope::desktop
