#pragma once

#include "gui/desktop/document.hpp"

#include <QAbstractTableModel>

namespace shardscope::desktop {

/// One row for each leaf of a plan, made when it is asked for.
class PlanModel : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t { PathColumn, VerdictColumn, LayoutColumn, ReadColumn, ColumnCount };

    explicit PlanModel(QObject* parent);
    ~PlanModel() override;

    /// Null for no plan.
    void set_preview(PlanPreviewPtr preview);

    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    [[nodiscard]] const PlanEntry& entry(const QModelIndex& index) const;

    PlanPreviewPtr preview_;
};

} // namespace shardscope::desktop
