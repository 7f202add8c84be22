#include "gui/desktop/tree/outline_delegate.hpp"

#include "gui/desktop/base/theme.hpp"
#include "gui/desktop/tree/outline_model.hpp"

#include <QPainter>
#include <QWidget>

namespace shardscope::desktop {
namespace {

constexpr int gap = 6;

bool is_selected(const QStyleOptionViewItem& cell)
{
    return cell.state.testFlag(QStyle::State_Selected);
}

QColor ink(const QStyleOptionViewItem& cell)
{
    return cell.palette.color(is_selected(cell) ? QPalette::HighlightedText : QPalette::Text);
}

void draw_cell(QPainter& painter, const QStyleOptionViewItem& cell)
{
    cell.widget->style()->drawControl(QStyle::CE_ItemViewItem, &cell, &painter, cell.widget);
}

QFont tag_font(QFont font)
{
    font.setPointSizeF(font.pointSizeF() * 0.88);
    return font;
}

/// The status takes only the room that the name leaves. With too little, an alert shrinks to a mark and any other
/// is left to the tooltip.
void draw_name(QPainter& painter, QStyleOptionViewItem cell, QString status, bool alerts, int handle_width)
{
    const QFontMetrics small(tag_font(cell.font));
    const QString mark = alerts ? "!" : "";
    const QRect room = cell.widget->style()
                           ->subElementRect(QStyle::SE_ItemViewItemText, &cell, cell.widget)
                           .adjusted(0, 0, -handle_width, 0);
    const int least_tag = mark.isEmpty() ? 0 : small.horizontalAdvance(mark) + (2 * gap);
    cell.text = cell.fontMetrics.elidedText(cell.text, Qt::ElideMiddle, room.width() - least_tag - (2 * gap));
    draw_cell(painter, cell);

    const int left = room.left() + cell.fontMetrics.horizontalAdvance(cell.text) + (2 * gap);
    if (left + small.horizontalAdvance(status) + (2 * gap) > room.right() + 1) {
        status = mark;
    }
    if (status.isEmpty()) {
        return;
    }
    const QRect tag(left, room.top() + 3, small.horizontalAdvance(status) + (2 * gap), room.height() - 6);
    const QColor color = alerts && !is_selected(cell) ? alert_color(cell.palette) : ink(cell);
    painter.setPen(Qt::NoPen);
    painter.setBrush(with_alpha(color, 40));
    painter.drawRoundedRect(tag, 4, 4);
    painter.setPen(color);
    painter.setFont(tag_font(cell.font));
    painter.drawText(tag, Qt::AlignCenter, status);
}

void draw_handle(QPainter& painter, const QStyleOptionViewItem& cell, const QRect& handle, const QString& text)
{
    painter.setPen(with_alpha(ink(cell), 110));
    painter.setBrush(Qt::NoBrush);
    painter.drawRoundedRect(handle, 3, 3);
    painter.setPen(ink(cell));
    painter.setFont(tag_font(cell.font));
    painter.drawText(handle, Qt::AlignCenter, text);
}

void draw_size(QPainter& painter, QStyleOptionViewItem cell, double share, bool dimmed)
{
    const QString size = std::exchange(cell.text, {});
    draw_cell(painter, cell);
    QRect number = cell.rect;
    number.setWidth(cell.fontMetrics.horizontalAdvance("each 100.0 MiB"));
    painter.setPen(ink(cell));
    painter.drawText(number, Qt::AlignRight | Qt::AlignVCenter, size);

    QRectF bar(number.right() + gap, cell.rect.center().y() - 3, cell.rect.right() - number.right() - (2 * gap), 8);
    if (share <= 0 || bar.width() <= 0) {
        return;
    }
    painter.fillRect(bar, with_alpha(ink(cell), 22));
    bar.setWidth(std::max(1.0, bar.width() * share));
    painter.fillRect(bar, dimmed || is_selected(cell) ? with_alpha(ink(cell), 170) : cell.palette.highlight().color());
}

} // namespace

void OutlineDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    QStyleOptionViewItem cell = option;
    initStyleOption(&cell, index);
    const Column column = OutlineModel::column_at(index.column());
    painter->save();
    painter->setClipRect(cell.rect);
    const QString status = column == Column::Name ? index.data(OutlineModel::status_role).toString() : QString();
    if (column == Column::Size) {
        draw_size(*painter, cell, index.data(OutlineModel::share_role).toDouble(),
                  index.data(Qt::ForegroundRole).isValid());
    } else if (column == Column::Name) {
        const QRect handle = handle_rect(option, index);
        draw_name(*painter, cell, status, index.data(OutlineModel::alert_role).toBool(),
                  handle.isEmpty() ? 0 : handle.width() + gap);
        if (!handle.isEmpty()) {
            draw_handle(*painter, cell, handle, index.data(OutlineModel::handle_role).toString());
        }
    } else {
        draw_cell(*painter, cell);
    }
    if (column == Column::Name && cell.checkState == Qt::Unchecked) {
        // On a dark palette, the style's own empty box is all but invisible.
        painter->setPen(dimmed_color(cell.palette));
        painter->setBrush(Qt::NoBrush);
        painter->drawRect(box_rect(option, index).adjusted(0, 0, -1, -1));
    }
    painter->restore();
}

QSize OutlineDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    return {QStyledItemDelegate::sizeHint(option, index).width(), option.fontMetrics.height() + 8};
}

QRect OutlineDelegate::box_rect(QStyleOptionViewItem option, const QModelIndex& index) const
{
    initStyleOption(&option, index);
    return option.widget->style()->subElementRect(QStyle::SE_ItemViewItemCheckIndicator, &option, option.widget);
}

QRect OutlineDelegate::handle_rect(const QStyleOptionViewItem& option, const QModelIndex& index)
{
    const QString text = index.data(OutlineModel::handle_role).toString();
    const int width = QFontMetrics(tag_font(option.font)).horizontalAdvance(text) + (2 * gap);
    return text.isEmpty()
               ? QRect()
               : QRect(option.rect.right() - width - gap, option.rect.top() + 2, width, option.rect.height() - 5);
}

} // namespace shardscope::desktop
