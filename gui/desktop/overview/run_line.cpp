#include "gui/desktop/overview/run_line.hpp"

#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QKeyEvent>
#include <QPainter>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

namespace shardscope::desktop {

RunLine::RunLine(int open) : Chart("run_line", tr("Steps of the run")), open_(open)
{
    setCursor(Qt::PointingHandCursor);
    show_trace({});
}

void RunLine::show_trace(RunTrace trace)
{
    trace_ = std::move(trace);
    const bool has_norms =
        std::ranges::any_of(trace_.steps, [](const TracedStep& step) { return step.norm.has_value(); });
    setFixedHeight(fontMetrics().height() * (has_norms ? 6 : 4));
    point_at(-1);
}

QRectF RunLine::part_rect(int part) const
{
    const double each = static_cast<double>(width()) / part_count();
    return {part * each, 0, each, static_cast<double>(height())};
}

QString RunLine::enter(int part)
{
    return to_qt(trace_.steps[part].sentence);
}

void RunLine::draw(QPainter& painter) const
{
    if (trace_.steps.empty()) {
        return;
    }
    painter.setRenderHint(QPainter::Antialiasing);
    const double axis = height() - fontMetrics().height() - 9;
    painter.setPen(Qt::NoPen);
    for (const auto& [step, alpha] : {std::pair(open_, 40), std::pair(pointed(), 25)}) {
        if (step >= 0) {
            const QRectF slot = part_rect(step);
            const double spare = std::max(0.0, (slot.width() - 110) / 2);
            painter.setBrush(with_alpha(chart_color(palette()), alpha));
            painter.drawRoundedRect(slot.adjusted(spare, 0, -spare, 0), 4, 4);
        }
    }
    draw_curves(painter, 5, axis - 11);
    painter.setPen(QPen(with_alpha(dimmed_color(palette()), 120), 2));
    painter.drawLine(QPointF(part_rect(0).center().x(), axis), QPointF(part_rect(part_count() - 1).center().x(), axis));
    painter.setPen(Qt::NoPen);
    for (int step = 0; step < part_count(); ++step) {
        const double radius = trace_.steps[step].mark.empty() ? std::clamp(part_rect(step).width() / 2.5, 1.5, 4.5) : 6;
        painter.setBrush(color_of(palette(), trace_.steps[step].shade));
        painter.drawEllipse(QPointF(part_rect(step).center().x(), axis), radius, radius);
    }
    draw_labels(painter, axis + 7);
}

void RunLine::draw_curves(QPainter& painter, double top, double bottom) const
{
    for (const TraceCurve& curve : trace_.curves) {
        const QColor color = color_of(palette(), curve.key.shade);
        const QPen stroke(color, 1.5, &curve == &trace_.curves.front() ? Qt::SolidLine : Qt::DashLine);
        painter.setBrush(color);
        QPointF before;
        for (int step = 0; step < part_count(); ++step) {
            if (!curve.heights[step]) {
                continue;
            }
            const QPointF point(part_rect(step).center().x(), std::lerp(bottom, top, *curve.heights[step]));
            painter.setPen(stroke);
            painter.drawLine(step > 0 && curve.heights[step - 1] ? before : point, point);
            painter.setPen(Qt::NoPen);
            painter.drawEllipse(point, 2.2, 2.2);
            before = point;
        }
    }
}

void RunLine::draw_labels(QPainter& painter, double top) const
{
    // The marked steps come first, and a label that would touch another is left out.
    std::vector<QRectF> taken;
    for (const bool marked : {true, false}) {
        for (int step = 0; step < part_count(); ++step) {
            const TracedStep& traced = trace_.steps[step];
            if (traced.mark.empty() == marked) {
                continue;
            }
            const QString text = to_qt(marked ? traced.label + " " + traced.mark : traced.label);
            const double wide = fontMetrics().horizontalAdvance(text) + 8;
            const double middle = part_rect(step).center().x();
            QRectF room(std::max(0.0, std::min(middle - (wide / 2), width() - wide)), top, wide, height() - top);
            if (marked && !taken.empty() && room.intersects(taken.back())) {
                room.moveLeft(taken.back().right());
            }
            if (std::ranges::none_of(taken, [&](const QRectF& other) { return other.intersects(room); })) {
                painter.setPen(!marked                                    ? dimmed_color(palette())
                               : traced.health == TracedStep::Health::Bad ? alert_color(palette())
                                                                          : success_color(palette()));
                painter.drawText(room, Qt::AlignCenter, text);
                taken.push_back(room);
            }
        }
    }
}

void RunLine::mousePressEvent(QMouseEvent* event)
{
    if (const int step = part_at(event->position()); step >= 0 && event->button() == Qt::LeftButton) {
        emit step_activated(step);
    }
}

void RunLine::keyPressEvent(QKeyEvent* event)
{
    if (pointed() >= 0 && (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter)) {
        emit step_activated(pointed());
    } else {
        Chart::keyPressEvent(event);
    }
}

void RunLine::leaveEvent(QEvent* /*event*/)
{
    point_at(-1);
}

} // namespace shardscope::desktop
