#pragma once

#include <QStyledItemDelegate>

namespace shardscope::desktop {

/// Draws the rows of an OutlineModel: a status after the name, and a bar beside the size.
class OutlineDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

    /// Where the box of a name cell is; `option` holds the cell's rectangle and widget.
    [[nodiscard]] QRect box_rect(QStyleOptionViewItem option, const QModelIndex& index) const;
};

} // namespace shardscope::desktop
