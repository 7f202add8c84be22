#include "gui/desktop/tree/outline_model.hpp"

#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/row_text.hpp"
#include "core/view/tree/survey.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

namespace shardscope::desktop {
namespace {

Qt::CheckState check_state(Tick tick)
{
    if (tick == Tick::Mixed) {
        return Qt::PartiallyChecked;
    }
    return tick == Tick::Restored ? Qt::Checked : Qt::Unchecked;
}

int alignment_of(Column column)
{
    return ((is_statistic(column) ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter).toInt();
}

struct ChosenRows {
    std::shared_ptr<const OutlineRows> rows;
    std::shared_ptr<const RankLens> lens;
    QString rank_summary;
};

ChosenRows rows_for(const Survey& survey, const QString& filter, RowOrder order, const PlanPreview* preview, int rank)
{
    const Outline& outline = survey.outline();
    ChosenRows chosen;
    try {
        if (preview != nullptr) {
            chosen.lens = std::make_shared<const RankLens>(rank_lens(outline, *preview, rank));
            chosen.rank_summary = to_qt(chosen.lens->summary);
        }
    } catch (const Error& error) {
        chosen.rank_summary = to_qt(worded(error, Face::Window));
    }
    OutlineRows rows(outline, filter.toStdString(), chosen.lens ? chosen.lens->held : std::vector<bool>());
    sort_rows(rows, outline, survey, order, chosen.lens ? chosen.lens->size_bytes : std::span<const std::uint64_t>());
    chosen.rows = std::make_shared<const OutlineRows>(std::move(rows));
    return chosen;
}

} // namespace

OutlineModel::OutlineModel(Document& document, QObject* parent)
    : QAbstractItemModel(parent), document_(document), rows_(document.opened(), &document.opened()->rows),
      visited_(document.outline().size())
{
    connect(&document, &Document::selection_changed, this, &OutlineModel::announce_ticks);
    connect(&document, &Document::survey_changed, this, [this] {
        announce_ticks();
        if (is_statistic(order_.column)) {
            choose_rows();
        }
    });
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

void OutlineModel::set_order(RowOrder order)
{
    order_ = order;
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
    filtering_.start(
        [opened = document_.opened(), survey = document_.survey(), order = order_, filter = filter_, preview = preview_,
         rank = rank_] { return rows_for(*survey, filter, order, preview.get(), rank); },
        [this, filter = filter_, sorted = order_ != RowOrder{}](ChosenRows chosen) {
            const bool same_lens = lens_ && chosen.lens ? lens_->held == chosen.lens->held : lens_ == chosen.lens;
            const bool same_rows = filter == rows_filter_ && same_lens;
            const bool same_order = !std::exchange(rows_sorted_, sorted) && !sorted;
            rows_filter_ = filter;
            rank_summary_ = chosen.rank_summary;
            release_in_background(std::exchange(lens_, std::move(chosen.lens)));
            // Without a reset, the selection stays as it was.
            if (same_rows && same_order) {
                announce_ticks();
            } else {
                if (same_rows) {
                    emit about_to_reorder();
                }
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
    document_.select(document_.selection().toggled(nodes, *rows_));
}

void OutlineModel::announce_ticks()
{
    for (NodeId node = 0; node < visited_.size(); ++node) {
        if (visited_[node]) {
            const QModelIndex folder = index_of(node);
            emit dataChanged(index(0, 0, folder), index(rowCount(folder) - 1, column_count - 1, folder));
        }
    }
}

QModelIndex OutlineModel::index(int row, int column, const QModelIndex& parent) const
{
    if (row < 0 || row >= rowCount(parent) || column < 0 || column >= column_count) {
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
    return column_count;
}

QString OutlineModel::text(NodeId node, Column column) const
{
    if (is_statistic(column)) {
        return to_qt(statistic_text(document_.survey()->statistics(node), column));
    }
    if (column == Column::Name) {
        return to_qt(document_.outline()[node].name);
    }
    RowText row = row_text(document_.outline(), node);
    if (lens_) {
        const bool keeps_shape = lens_->held[node] && lens_->portions[node].empty();
        row.shape = keeps_shape ? row.shape : lens_->portions[node];
        row.size = lens_->size_bytes[node] == 0 ? "" : format_bytes(lens_->size_bytes[node]);
    }
    return to_qt(row.cell(column));
}

QVariant OutlineModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid()) {
        return {};
    }
    const Outline& outline = document_.outline();
    const NodeId node = node_at(index);
    const Tick tick = document_.selection().tick(node);
    const Column column = column_at(index.column());
    const bool is_name = column == Column::Name;
    switch (role) {
    case Qt::DisplayRole: return text(node, column);
    case Qt::ToolTipRole: return plain_tooltip(is_name ? to_qt(printable(outline[node].path)) : text(node, column));
    case Qt::TextAlignmentRole: return alignment_of(column);
    case Qt::CheckStateRole: return is_name ? QVariant(check_state(tick)) : QVariant();
    case Qt::ForegroundRole: return tick == Tick::Placeholder ? QVariant(dimmed_color({})) : QVariant();
    case Qt::AccessibleDescriptionRole:
    case status_role: return to_qt(row_status(*document_.survey(), document_.selection(), node));
    case alert_role: return document_.survey()->is_alarming(node);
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
    if (orientation != Qt::Horizontal || section < 0 || section >= column_count) {
        return {};
    }
    const Column column = column_at(section);
    if (role == Qt::DisplayRole) {
        return column == Column::Extent && lens_ ? tr("Portion") : to_qt(title_of(column));
    }
    return role == Qt::TextAlignmentRole ? QVariant(alignment_of(column)) : QVariant();
}

Qt::ItemFlags OutlineModel::flags(const QModelIndex& index) const
{
    // Not ItemIsUserCheckable: the view toggles, since one click can act on many rows.
    return index.isValid() ? Qt::ItemIsEnabled | Qt::ItemIsSelectable : Qt::NoItemFlags;
}

} // namespace shardscope::desktop
