#include "gui/desktop/tree/treemap_view.hpp"

#include "core/model/text.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QKeyEvent>
#include <QPainter>

namespace shardscope::desktop {
namespace {

/// Room for the focus frame.
constexpr int tile_margin = 2;

} // namespace

TreemapView::TreemapView() : Chart("treemap", tr("Where the bytes are")) {}

void TreemapView::show_portions(std::vector<Portion> portions)
{
    portions_ = std::move(portions);
    lay_out();
    point_at(-1);
}

void TreemapView::lay_out()
{
    tiles_ = treemap(portions_, width() - (2 * tile_margin), height() - (2 * tile_margin));
}

QRectF TreemapView::part_rect(int part) const
{
    const Tile& tile = tiles_[part];
    return {tile.x + tile_margin, tile.y + tile_margin, tile.width, tile.height};
}

QString TreemapView::enter(int part)
{
    return to_qt(portions_[part].name + ": " + describe(portions_[part], portions_));
}

void TreemapView::draw(QPainter& painter) const
{
    constexpr int colors = 8;
    const int line = fontMetrics().height();
    for (int part = 0; part < part_count(); ++part) {
        const QRectF tile = part_rect(part);
        painter.setPen(palette().color(QPalette::Base));
        painter.setBrush(rank_color(palette(), part % colors, colors));
        painter.drawRect(tile);
        const QRectF room = tile.adjusted(4, 2, -3, -2);
        if (room.height() >= line && room.width() >= line) {
            const int width = static_cast<int>(room.width());
            QString text = fontMetrics().elidedText(to_qt(portions_[part].name), Qt::ElideMiddle, width);
            const QString size = to_qt(format_bytes(portions_[part].size_bytes));
            if (room.height() >= 2 * line && fontMetrics().horizontalAdvance(size) <= width) {
                text += '\n' + size;
            }
            painter.setPen(palette().color(QPalette::Text));
            painter.drawText(room, Qt::AlignLeft | Qt::AlignTop, text);
        }
    }
    if (pointed() >= 0) {
        painter.setPen(QPen(palette().color(QPalette::Text), 2));
        painter.setBrush(Qt::NoBrush);
        painter.drawRect(part_rect(pointed()).adjusted(1, 1, -1, -1));
    }
}

void TreemapView::activate(int part)
{
    if (const auto node = part < 0 ? std::nullopt : portions_[part].node) {
        emit node_activated(*node);
    }
}

void TreemapView::resizeEvent(QResizeEvent* /*event*/)
{
    lay_out();
}

void TreemapView::mousePressEvent(QMouseEvent* event)
{
    Chart::mousePressEvent(event);
    if (event->button() == Qt::LeftButton && event->type() != QEvent::MouseButtonDblClick) {
        activate(part_at(event->position()));
    }
}

void TreemapView::keyPressEvent(QKeyEvent* event)
{
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
        activate(pointed());
    } else if (event->key() == Qt::Key_Backspace) {
        emit parent_requested();
    } else {
        Chart::keyPressEvent(event);
    }
}

} // namespace shardscope::desktop
