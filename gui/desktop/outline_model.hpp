#pragma once

#include "gui/desktop/document.hpp"

#include <QAbstractItemModel>

namespace shardscope::desktop {

/// A document's tree. Rows cost nothing until a view asks for them.
class OutlineModel : public QAbstractItemModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t { NameColumn, DTypeColumn, ShapeColumn, SizeColumn, LayoutColumn, ColumnCount };
    /// "Placeholder", "Damaged" and the like.
    static constexpr int status_role = Qt::UserRole;
    static constexpr int damaged_role = Qt::UserRole + 1;
    /// The row's part of all bytes, from 0 to 1.
    static constexpr int share_role = Qt::UserRole + 2;

    explicit OutlineModel(Document& document, QObject* parent = nullptr);

    [[nodiscard]] const OutlineRows& rows() const { return *rows_; }
    [[nodiscard]] static NodeId node_at(const QModelIndex& index) { return index.internalId(); }
    /// Invalid for a node that is not shown.
    [[nodiscard]] QModelIndex index_of(NodeId node) const;

    /// The model is reset once the filter has been worked out.
    void set_filter(const QString& filter);
    void toggle(std::span<const NodeId> nodes);

    [[nodiscard]] QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    [[nodiscard]] QModelIndex parent(const QModelIndex& child) const override;
    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    [[nodiscard]] Qt::ItemFlags flags(const QModelIndex& index) const override;

private:
    [[nodiscard]] QString text(NodeId node, int column) const;
    void announce_ticks();

    Document& document_;
    std::shared_ptr<const OutlineRows> rows_;
    /// The nodes whose children a view has asked for, and so must hear about.
    mutable std::vector<bool> visited_;
    LatestRequest filtering_;
};

} // namespace shardscope::desktop
