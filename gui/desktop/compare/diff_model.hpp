#pragma once

#include "core/view/values/diff_text.hpp"

#include <QAbstractTableModel>

namespace shardscope::desktop {

/// A comparison, with what takes too long to work out on the GUI thread.
struct Compared {
    explicit Compared(Diff compared);

    Diff diff;
    std::vector<std::size_t> rows;
    std::string summary;
};

using ComparedPtr = std::shared_ptr<const Compared>;

/// One row for each leaf that is not the same.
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
    [[nodiscard]] const ComparedPtr& compared() const { return compared_; }
    [[nodiscard]] const LeafDiff& leaf_diff(int row) const { return compared_->diff.leaves()[compared_->rows[row]]; }

    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    ComparedPtr compared_;
};

} // namespace shardscope::desktop
