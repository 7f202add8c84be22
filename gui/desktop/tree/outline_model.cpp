#include "gui/desktop/tree/outline_model.hpp"

#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/row_text.hpp"
#include "core/view/tree/survey.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <array>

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
    std::shared_ptr<const FoldedRows> rows;
    std::shared_ptr<const RankLens> lens;
    QString rank_summary;
};

struct RowRequest {
    Snapshot state;
    std::shared_ptr<const RuleSkips> skips;
    Unfolding unfolding;
    QString filter;
    RowOrder order;
    PlanPreviewPtr preview;
    int rank = -1;
};

ChosenRows rows_for(const RowRequest& request)
{
    const auto& [state, skips, unfolding, filter, order, preview, rank] = request;
    const Survey& survey = *state.survey;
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
    chosen.rows = !chosen.lens && FoldedRows::suits(rows, order)
                      ? std::make_shared<const FoldedRows>(std::move(rows), survey, *state.selection, *skips, unfolding)
                      : std::make_shared<const FoldedRows>(std::move(rows));
    return chosen;
}

} // namespace

OutlineModel::OutlineModel(Document& document, QObject* parent)
    : QAbstractItemModel(parent), document_(document), rows_(document.opened(), &document.opened()->folded),
      visited_(document.outline().size())
{
    connect(&document, &Document::selection_changed, this, &OutlineModel::refold);
    connect(&document, &Document::skips_changed, this, &OutlineModel::refold);
    connect(&document, &Document::survey_changed, this, [this] {
        announce_ticks();
        choose_rows();
    });
}

QModelIndex OutlineModel::index_of(NodeId node) const
{
    const OutlineRows& shown = rows_->shown();
    return node == root_node || !shown.shows(node) ? QModelIndex()
                                                   : createIndex(static_cast<int>(shown.row(node)), 0, node);
}

void OutlineModel::refold()
{
    announce_ticks();
    if (filter_.trimmed().isEmpty() && rank_ < 0 && !is_statistic(order_.column)) {
        choose_rows();
    }
}

void OutlineModel::press_handle(NodeId row)
{
    unfolding_ = after_handle(unfolding_, *rows_, document_.outline(), row);
    choose_rows();
}

void OutlineModel::set_apart(NodeId node)
{
    unfolding_.apart = node;
    choose_rows();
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
        [request = RowRequest{document_.now(), document_.skips(), unfolding_, filter_, order_, preview_, rank_}] {
            return rows_for(request);
        },
        [this, filter = filter_, order = order_, survey = document_.survey()](ChosenRows chosen) {
            const bool same_lens = lens_ && chosen.lens ? lens_->held == chosen.lens->held : lens_ == chosen.lens;
            const bool same_rows = filter == rows_filter_ && same_lens;
            const bool same_keys = is_statistic(order.column) ? survey == rows_survey_ : !lens_ || order == RowOrder{};
            const bool same_order = std::exchange(rows_order_, order) == order && same_keys;
            release_in_background(std::exchange(rows_survey_, survey));
            rows_filter_ = filter;
            rank_summary_ = chosen.rank_summary;
            release_in_background(std::exchange(lens_, std::move(chosen.lens)));
            // Without a reset, the selection stays as it was.
            if (same_rows && same_order && rows_->folds_like(*chosen.rows)) {
                release_in_background(std::exchange(rows_, std::move(chosen.rows)));
                announce_ticks();
            } else {
                if (same_rows && same_order) {
                    emit about_to_refold();
                } else if (same_rows) {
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

void OutlineModel::toggle(std::span<const NodeId> rows)
{
    document_.select(document_.selection().toggled(rows_->nodes_of(rows), rows_->unfolded()));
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
    return createIndex(row, column, rows_->shown().children(node_at(parent))[static_cast<std::size_t>(row)]);
}

QModelIndex OutlineModel::parent(const QModelIndex& child) const
{
    return index_of(document_.outline()[node_at(child)].parent);
}

int OutlineModel::rowCount(const QModelIndex& parent) const
{
    return parent.column() > 0 ? 0 : static_cast<int>(rows_->shown().children(node_at(parent)).size());
}

int OutlineModel::columnCount(const QModelIndex& /*parent*/) const
{
    return column_count;
}

QString OutlineModel::text(NodeId node, Column column) const
{
    if (is_statistic(column)) {
        return to_qt(statistic_text(rows_->statistics(*document_.survey(), node), column));
    }
    if (column == Column::Name) {
        return to_qt(rows_->name(document_.outline(), node));
    }
    RowText row = rows_->text(document_.outline(), node);
    if (lens_) {
        const bool keeps_shape = lens_->held[node] && lens_->portions[node].empty();
        row.shape = keeps_shape ? row.shape : lens_->portions[node];
        row.size = lens_->size_bytes[node] == 0 ? "" : format_bytes(lens_->size_bytes[node]);
    }
    return to_qt(row.cell(column));
}

QString OutlineModel::status(NodeId node) const
{
    return to_qt(row_status(*document_.survey(), document_.selection(), *document_.skips(), node));
}

QString OutlineModel::name_tooltip(NodeId node) const
{
    QStringList lines{to_qt(printable(document_.outline()[node].path))};
    if (rows_->count(node) > 1) {
        lines << tr("and %1 like it").arg(to_qt(count_of(rows_->count(node) - 1, "other")));
    }
    lines << status(node);
    if (document_.skips()->count(node) != 0) {
        lines << tr("The Plan tab has the rule that skips it.");
    }
    lines.removeAll(QString());
    return lines.join('\n');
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
    case Qt::ToolTipRole: return plain_tooltip(is_name ? name_tooltip(node) : text(node, column));
    case Qt::TextAlignmentRole: return alignment_of(column);
    case Qt::CheckStateRole: return is_name ? QVariant(check_state(tick)) : QVariant();
    case Qt::ForegroundRole:
        return tick == Tick::Placeholder || document_.skips()->covers(node) ? QVariant(dimmed_color({})) : QVariant();
    case Qt::AccessibleDescriptionRole:
    case status_role: return status(node);
    case handle_role:
        return std::array{QString(), tr("Unfold"), tr("Fold")}.at(static_cast<std::size_t>(rows_->handle(node)));
    case alert_role: return document_.survey()->is_alarming(node);
    case share_role:
        if (lens_) {
            return static_cast<double>(lens_->size_bytes[node]) /
                   std::max(1.0, static_cast<double>(lens_->size_bytes[root_node]));
        }
        return static_cast<double>(outline[node].size_bytes * rows_->count(node)) /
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
