#include "gui/desktop/outline_model.hpp"

#include "core/inspect/row_text.hpp"
#include "core/model/error.hpp"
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

struct ChosenRows {
    std::shared_ptr<const OutlineRows> rows;
    std::shared_ptr<const RankLens> lens;
    QString rank_summary;
};

ChosenRows rows_for(const Outline& outline, const QString& filter, const PlanPreview* preview, int rank)
{
    ChosenRows chosen;
    try {
        if (preview != nullptr) {
            chosen.lens = std::make_shared<const RankLens>(rank_lens(outline, *preview, rank));
            chosen.rank_summary = to_qt(chosen.lens->summary);
        }
    } catch (const Error& error) {
        chosen.rank_summary = to_qt(error.what());
    }
    chosen.rows = std::make_shared<const OutlineRows>(outline, filter.toStdString(),
                                                      chosen.lens ? chosen.lens->held : std::vector<bool>());
    return chosen;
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
    filter_ = filter;
    choose_rows();
}

void OutlineModel::view_as(int rank, PlanPreviewPtr preview)
{
    if (rank >= 0 || rank_ >= 0) {
        rank_ = rank;
        release_in_background(std::exchange(preview_, rank < 0 ? nullptr : std::move(preview)));
        choose_rows();
    }
}

void OutlineModel::choose_rows()
{
    filtering_.start([opened = document_.opened(), filter = filter_, preview = preview_,
                      rank = rank_] { return rows_for(opened->outline, filter, preview.get(), rank); },
                     [this, filter = filter_](ChosenRows chosen) {
                         // Without a reset, the folders stay open as they were.
                         const bool same_rows =
                             filter == rows_filter_ && lens_ && chosen.lens && lens_->held == chosen.lens->held;
                         rows_filter_ = filter;
                         rank_summary_ = chosen.rank_summary;
                         release_in_background(std::exchange(lens_, std::move(chosen.lens)));
                         if (same_rows) {
                             announce_ticks();
                         } else {
                             beginResetModel();
                             release_in_background(std::exchange(rows_, std::move(chosen.rows)));
                             visited_.assign(visited_.size(), false);
                             endResetModel();
                         }
                         emit rows_chosen();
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
    RowText row = row_text(document_.outline(), node);
    if (lens_) {
        const bool keeps_shape = lens_->held[node] && lens_->portions[node].empty();
        row.shape = keeps_shape ? row.shape : lens_->portions[node];
        row.size = lens_->size_bytes[node] == 0 ? "" : format_bytes(lens_->size_bytes[node]);
    }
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
        if (lens_) {
            return static_cast<double>(lens_->size_bytes[node]) /
                   std::max(1.0, static_cast<double>(lens_->size_bytes[root_node]));
        }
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
    return QStringList{tr("Name"), tr("dtype"), lens_ ? tr("Portion") : tr("Shape"), tr("Size"), tr("Layout")}.value(
        section);
}

Qt::ItemFlags OutlineModel::flags(const QModelIndex& index) const
{
    // Not ItemIsUserCheckable: the view toggles, since one click can act on many rows.
    return index.isValid() ? Qt::ItemIsEnabled | Qt::ItemIsSelectable : Qt::NoItemFlags;
}

} // namespace shardscope::desktop
