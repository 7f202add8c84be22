#pragma once

#include "core/view/overview/changes.hpp"

#include <QAbstractTableModel>

#include <array>

namespace shardscope::desktop {

/// A comparison, with what takes too long to work out on the GUI thread.
struct Compared {
    /// `outline` is that of the open checkpoint.
    Compared(Diff compared, const Outline& outline);

    Diff diff;
    std::array<std::vector<RankedChange>, ranking_titles.size()> rankings;
    std::vector<ChangeSum> by_node;
    std::string summary;
};

using ComparedPtr = std::shared_ptr<const Compared>;

/// One row for each leaf, layer or part that is not the same.
class DiffModel : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t {
        ChangeColumn,
        PathColumn,
        WhatColumn,
        DifferingColumn,
        ErrorColumn,
        NormColumn,
        ColumnCount
    };

    using QAbstractTableModel::QAbstractTableModel;
    ~DiffModel() override;

    /// Null for none.
    void set_compared(ComparedPtr compared);
    void set_ranking(Ranking ranking);
    [[nodiscard]] const ComparedPtr& compared() const { return compared_; }
    [[nodiscard]] const LeafDiff& leaf_diff(int row) const { return compared_->diff.leaves()[rows()[row].leaf]; }

    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    [[nodiscard]] const std::vector<RankedChange>& rows() const
    {
        return compared_->rankings.at(static_cast<std::size_t>(ranking_));
    }

    ComparedPtr compared_;
    Ranking ranking_ = Ranking::Tensors;
};

} // namespace shardscope::desktop
