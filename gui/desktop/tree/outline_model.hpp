#pragma once

#include "core/view/plan/rank_lens.hpp"
#include "core/view/tree/columns.hpp"
#include "core/view/tree/folded_rows.hpp"
#include "gui/desktop/document/document.hpp"

#include <QAbstractItemModel>

namespace shardscope::desktop {

/// A document's tree. Rows cost nothing until a view asks for them.
class OutlineModel : public QAbstractItemModel {
    Q_OBJECT

public:
    /// "Placeholder", "Damaged" and the like.
    static constexpr int status_role = Qt::UserRole;
    static constexpr int alert_role = Qt::UserRole + 1;
    /// The row's part of all bytes, from 0 to 1.
    static constexpr int share_role = Qt::UserRole + 2;
    /// "Unfold" or "Fold", on a row that has such a handle.
    static constexpr int handle_role = Qt::UserRole + 3;

    explicit OutlineModel(Document& document, QObject* parent = nullptr);

    /// What the filter leaves, folded away or not.
    [[nodiscard]] const OutlineRows& rows() const { return rows_->unfolded(); }
    [[nodiscard]] const FoldedRows& folded() const { return *rows_; }
    [[nodiscard]] static NodeId node_at(const QModelIndex& index) { return index.internalId(); }
    [[nodiscard]] static Column column_at(int position) { return static_cast<Column>(position); }
    /// Invalid for a node that is not shown.
    [[nodiscard]] QModelIndex index_of(NodeId node) const;

    /// The model is reset once the filter has been worked out.
    void set_filter(const QString& filter);
    /// Shows only what that rank of the new world has, with its portions for shapes and sizes; -1 shows all.
    void view_as(int rank, PlanPreviewPtr preview);
    /// What the rank has, or why that is not known; empty if all ranks are shown.
    [[nodiscard]] const QString& rank_summary() const { return rank_summary_; }
    void set_order(RowOrder order);
    [[nodiscard]] RowOrder order() const { return order_; }
    [[nodiscard]] const Document& document() const { return document_; }
    [[nodiscard]] Document& document() { return document_; }
    /// Ticks or unticks all that the rows stand for.
    void toggle(std::span<const NodeId> rows);
    /// Unfolds the repeats of a row, or folds them again.
    void press_handle(NodeId row);
    /// Gives a node a row of its own, once the rows have been worked out.
    void set_apart(NodeId node);

    [[nodiscard]] QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    [[nodiscard]] QModelIndex parent(const QModelIndex& child) const override;
    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    [[nodiscard]] Qt::ItemFlags flags(const QModelIndex& index) const override;

signals:
    /// Comes just before a reset that only puts the same rows in another order.
    void about_to_reorder();
    /// Likewise for one that only folds or unfolds repeats.
    void about_to_refold();
    void rows_chosen();

private:
    void choose_rows();
    void refold();
    [[nodiscard]] QString text(NodeId node, Column column) const;
    [[nodiscard]] QString status(NodeId node) const;
    [[nodiscard]] QString name_tooltip(NodeId node) const;
    void announce_ticks();

    Document& document_;
    std::shared_ptr<const FoldedRows> rows_;
    QString filter_;
    RowOrder order_;
    Unfolding unfolding_;
    int rank_ = -1;
    PlanPreviewPtr preview_;
    /// What `rows_` was made from. The lens is null if all ranks are shown.
    QString rows_filter_;
    RowOrder rows_order_;
    std::shared_ptr<const Survey> rows_survey_;
    std::shared_ptr<const RankLens> lens_;
    QString rank_summary_;
    /// The nodes whose children a view has asked for, and so must hear about.
    mutable std::vector<bool> visited_;
    LatestRequest filtering_;
};

} // namespace shardscope::desktop
