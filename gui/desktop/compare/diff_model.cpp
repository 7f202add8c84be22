#include "gui/desktop/compare/diff_model.hpp"

#include "gui/desktop/base/background.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <array>
#include <utility>

namespace shardscope::desktop {

Compared::Compared(Diff compared, const Outline& outline)
    : diff(std::move(compared)), rankings(rank_changes(diff)), by_node(changes_by_node(diff, outline)),
      summary(summarize(diff, Face::Window))
{
}

DiffModel::~DiffModel()
{
    release_in_background(std::move(compared_));
}

void DiffModel::set_compared(ComparedPtr compared)
{
    beginResetModel();
    release_in_background(std::exchange(compared_, std::move(compared)));
    endResetModel();
}

void DiffModel::set_ranking(Ranking ranking)
{
    beginResetModel();
    ranking_ = ranking;
    endResetModel();
}

int DiffModel::rowCount(const QModelIndex& parent) const
{
    return compared_ && !parent.isValid() ? static_cast<int>(rows().size()) : 0;
}

int DiffModel::columnCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : ColumnCount;
}

QVariant DiffModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid() || (role != Qt::DisplayRole && role != Qt::ToolTipRole)) {
        return {};
    }
    const auto& of_group = rows()[index.row()].text;
    const DiffRowText text = of_group ? *of_group : diff_row_text(compared_->diff, leaf_diff(index.row()));
    const QString cell = to_qt(
        *std::array{&text.change, &text.path, &text.what, &text.differing, &text.absolute, &text.relative_norm}.at(
            index.column()));
    return role == Qt::DisplayRole || cell.isEmpty() ? cell : plain_tooltip(cell);
}

QVariant DiffModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    if (orientation != Qt::Horizontal || role != Qt::DisplayRole) {
        return {};
    }
    return QStringList{tr("Change"),    tr("Path"),          tr("This → other"),
                       tr("Differing"), tr("Largest error"), tr("Relative norm")}
        .at(section);
}

} // namespace shardscope::desktop
