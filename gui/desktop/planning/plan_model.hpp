#pragma once

#include "gui/desktop/document/document.hpp"

#include <QAbstractTableModel>

namespace shardscope::desktop {

/// One row for each leaf of a plan, made when it is asked for.
class PlanModel : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t {
        PathColumn,
        VerdictColumn,
        OriginColumn,
        ReasonColumn,
        LayoutColumn,
        ReadColumn,
        ColumnCount
    };

    explicit PlanModel(QObject* parent);
    ~PlanModel() override;

    /// Null for no plan.
    void set_preview(PlanPreviewPtr preview);
    /// Nothing for all leaves.
    void set_filter(std::optional<Verdict> verdict);

    /// In Plan::entries.
    [[nodiscard]] std::size_t position(const QModelIndex& index) const;
    [[nodiscard]] const PlanEntry& entry(const QModelIndex& index) const;

    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    PlanPreviewPtr preview_;
    std::optional<Verdict> filter_;
    std::vector<std::size_t> rows_;
};

} // namespace shardscope::desktop
