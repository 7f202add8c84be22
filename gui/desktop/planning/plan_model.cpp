#include "gui/desktop/planning/plan_model.hpp"

#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

namespace shardscope::desktop {

PlanModel::PlanModel(QObject* parent) : QAbstractTableModel(parent) {}

PlanModel::~PlanModel()
{
    release_in_background(std::move(preview_));
}

void PlanModel::set_preview(PlanPreviewPtr preview)
{
    std::vector<std::size_t> rows = preview ? preview->order : std::vector<std::size_t>();
    std::erase_if(rows, [&](std::size_t each) { return filter_ && preview->plan().entries[each].verdict != filter_; });
    // Without a reset, a view stays where it was scrolled to.
    const bool same_rows = !rows.empty() && rows == rows_;
    if (!same_rows) {
        beginResetModel();
    }
    release_in_background(std::exchange(preview_, std::move(preview)));
    rows_ = std::move(rows);
    if (same_rows) {
        emit dataChanged(index(0, 0), index(rowCount() - 1, ColumnCount - 1));
    } else {
        endResetModel();
    }
}

void PlanModel::set_filter(std::optional<Verdict> verdict)
{
    filter_ = verdict;
    set_preview(preview_);
}

std::size_t PlanModel::position(const QModelIndex& index) const
{
    return rows_[static_cast<std::size_t>(index.row())];
}

const PlanEntry& PlanModel::entry(const QModelIndex& index) const
{
    return preview_->plan().entries[position(index)];
}

int PlanModel::rowCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : static_cast<int>(rows_.size());
}

int PlanModel::columnCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : ColumnCount;
}

QVariant PlanModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid()) {
        return {};
    }
    const PlanEntry& planned = entry(index);
    if (role == Qt::ForegroundRole && planned.verdict != Verdict::Load) {
        return planned.verdict == Verdict::Placeholder || planned.verdict == Verdict::Unused ? dimmed_color({})
                                                                                             : alert_color({});
    }
    if (role == Qt::TextAlignmentRole && index.column() == ReadColumn) {
        return (Qt::AlignRight | Qt::AlignVCenter).toInt();
    }
    if (role != Qt::DisplayRole && role != Qt::ToolTipRole) {
        return {};
    }
    const PlanRowText row = plan_row_text(*preview_, planned);
    if (role == Qt::ToolTipRole) {
        return plain_tooltip(
            to_qt(row.path + "\nFrom " + row.origin + "\n" + row.reason + "\n" + row.layout).trimmed());
    }
    return QStringList{to_qt(row.path),   to_qt(row.verdict), to_qt(row.origin),
                       to_qt(row.reason), to_qt(row.layout),  to_qt(row.bytes_read)}
        .value(index.column());
}

QVariant PlanModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    if (orientation != Qt::Horizontal || role != Qt::DisplayRole) {
        return {};
    }
    return QStringList{tr("Leaf"), tr("Verdict"), tr("Comes from"), tr("Why"), tr("Layout"), tr("Reads")}.value(
        section);
}

} // namespace shardscope::desktop
