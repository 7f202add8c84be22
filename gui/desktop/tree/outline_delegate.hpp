#pragma once

#include <QStyledItemDelegate>

namespace shardscope::desktop {

/// Draws the rows of an OutlineModel: a status and a handle after the name, and a bar beside the size.
class OutlineDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

    /// Where the box of a name cell is; `option` holds the cell's rectangle and widget.
    [[nodiscard]] QRect box_rect(QStyleOptionViewItem option, const QModelIndex& index) const;
    /// Likewise its handle, which is empty if it has none.
    [[nodiscard]] static QRect handle_rect(const QStyleOptionViewItem& option, const QModelIndex& index);
};

} // namespace shardscope::desktop
