#include "gui/desktop/base/chart.hpp"

#include <QKeyEvent>
#include <QPainter>

#include <algorithm>

namespace shardscope::desktop {

Chart::Chart(const QString& name, const QString& accessible_name)
{
    setObjectName(name);
    setAccessibleName(accessible_name);
    setMouseTracking(true);
    setFocusPolicy(Qt::StrongFocus);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
    QFont small = font();
    small.setPointSizeF(small.pointSizeF() * 0.9);
    setFont(small);
}

void Chart::point_at(int part)
{
    pointed_ = part < part_count() ? part : -1;
    const QString sentence = pointed_ < 0 ? QString() : enter(pointed_);
    setAccessibleDescription(sentence);
    emit described(sentence);
    update();
}

int Chart::part_at(QPointF point) const
{
    for (int part = 0; part < part_count(); ++part) {
        if (part_rect(part).contains(point)) {
            return part;
        }
    }
    return -1;
}

void Chart::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setOpacity(isEnabled() ? 1 : 0.3);
    if (hasFocus()) {
        painter.setPen(QPen(palette().color(QPalette::Highlight), 1, Qt::DotLine));
        painter.drawRect(rect().adjusted(0, 0, -1, -1));
    }
    painter.setPen(palette().color(QPalette::Text));
    draw(painter);
}

void Chart::mouseMoveEvent(QMouseEvent* event)
{
    if (const int part = part_at(event->position()); part >= 0 && part != pointed_) {
        point_at(part);
    }
}

void Chart::mousePressEvent(QMouseEvent* event)
{
    mouseMoveEvent(event);
}

void Chart::keyPressEvent(QKeyEvent* event)
{
    const int page = std::max(row_length(), part_count() / 16);
    int step = 0;
    switch (event->key()) {
    case Qt::Key_Left: step = -1; break;
    case Qt::Key_Right: step = 1; break;
    case Qt::Key_Up: step = -row_length(); break;
    case Qt::Key_Down: step = row_length(); break;
    case Qt::Key_PageUp: step = -page; break;
    case Qt::Key_PageDown: step = page; break;
    case Qt::Key_Home: step = -part_count(); break;
    case Qt::Key_End: step = part_count(); break;
    default: QWidget::keyPressEvent(event); return;
    }
    point_at(std::max(0, std::min(pointed_ + step, part_count() - 1)));
}

} // namespace shardscope::desktop
