#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"
#include "gui/desktop/tensor/value_plot.hpp"

#include <QPainter>

namespace shardscope::desktop {
namespace {

constexpr double bar_gap = 10;
constexpr double bar_width = 12;

QColor color_of(const Rgba& color)
{
    return {color[0], color[1], color[2]};
}

/// A cross for NaN, and a triangle that points the way of an infinity.
void draw_symbol(QPainter& painter, ValueMark::Kind kind, QPointF at)
{
    painter.setPen(QPen(Qt::black, 1.4));
    painter.setBrush(Qt::white);
    if (kind == ValueMark::Kind::Nan) {
        painter.drawEllipse(at, 6.5, 6.5);
        painter.setPen(QPen(color_of(non_finite_color).darker(130), 2));
        painter.drawLine(at + QPointF(-3, -3), at + QPointF(3, 3));
        painter.drawLine(at + QPointF(-3, 3), at + QPointF(3, -3));
    } else {
        const double tip = kind == ValueMark::Kind::PlusInfinity ? -7 : 7;
        painter.setBrush(color_of(non_finite_color).lighter(150));
        painter.drawPolygon(
            QPolygonF({at + QPointF(0, tip), at + QPointF(7, -tip * 0.7), at + QPointF(-7, -tip * 0.7)}));
    }
}

} // namespace

QRectF ValuePlot::area() const
{
    const int numbers = fontMetrics().horizontalAdvance("-0.00000") + 8;
    const int indices = fontMetrics().horizontalAdvance(QString::number(subject().slice.rows())) + 14;
    const double left = is_line() ? numbers + 4 : indices;
    const double right = is_line() ? 14 : bar_gap + bar_width + numbers;
    const bool has_legend = picture_ && !picture_->marks.empty();
    const double line = fontMetrics().height();
    return QRectF(rect()).adjusted(left, caption_height() + 4, -right, -(line + 8) - (has_legend ? line + 2 : 0));
}

QRectF ValuePlot::rect_of(const SliceWindow& window) const
{
    const auto span = [](IndexRange seen, IndexRange part, double start, double length) {
        return std::pair(start + seen.fraction(part.first) * length, double(part.count) / double(seen.count) * length);
    };
    const QRectF all = area();
    const auto [x, across] = is_turned() ? span(view_.rows, window.rows, all.left(), all.width())
                                         : span(view_.columns, window.columns, all.left(), all.width());
    const auto [y, down] = span(view_.rows, window.rows, all.top(), all.height());
    return is_line() ? QRectF(x, all.top(), across, all.height()) : QRectF(x, y, across, down);
}

QRectF ValuePlot::cell_rect(int cell) const
{
    // All are equally large, so that a last one of few elements is not too thin to see.
    const ValueGrid& grid = *picture_->grid;
    const QRectF all = rect_of(grid.window());
    const int columns = is_line() ? static_cast<int>(grid.cells.size()) : grid.columns.cells();
    const int row = cell / columns;
    const QSizeF each(all.width() / columns, all.height() / (is_line() ? 1 : grid.rows.cells()));
    return {all.topLeft() + QPointF(cell % columns * each.width(), row * each.height()), each};
}

void ValuePlot::draw(QPainter& painter) const
{
    if (!picture_) {
        return;
    }
    draw_axes(painter);
    painter.setClipRect(area().adjusted(-1, -2, 1, 2));
    if (is_line()) {
        draw_line(painter);
    } else {
        draw_heat_map(painter);
    }
    if (!is_current()) {
        return;
    }
    draw_shards(painter);
    painter.setClipping(false);
    draw_marks(painter);
    if (pointed_ >= 0) {
        painter.setBrush(Qt::NoBrush);
        const QRectF cell = cell_rect(pointed_);
        if (is_line()) {
            painter.setPen(QPen(palette().text(), 1, Qt::DotLine));
            painter.drawLine(QLineF(cell.center().x(), cell.top(), cell.center().x(), cell.bottom()));
        } else {
            for (const QPen& pen : {QPen(Qt::white, 3), QPen(Qt::black, 1)}) {
                painter.setPen(pen);
                painter.drawRect(cell.adjusted(-2, -2, 2, 2));
            }
        }
    }
}

void ValuePlot::draw_heat_map(QPainter& painter) const
{
    const ValueGrid& grid = *picture_->grid;
    const QImage image(picture_->pixels.front().data(), grid.columns.cells(), grid.rows.cells(),
                       QImage::Format_RGBA8888);
    const QRectF all = rect_of(grid.window());
    const QRectF seen = all & area();
    if (!seen.isEmpty()) {
        const double x = image.width() / all.width();
        const double y = image.height() / all.height();
        painter.drawImage(
            seen, image,
            {(seen.left() - all.left()) * x, (seen.top() - all.top()) * y, seen.width() * x, seen.height() * y});
    }
    if (is_current() && grid.tile) {
        draw_numbers(painter);
    }
}

void ValuePlot::draw_numbers(QPainter& painter) const
{
    const ValueGrid& grid = *picture_->grid;
    const QSizeF each = cell_rect(0).size();
    if (each.height() < fontMetrics().height() || each.width() < 2 * fontMetrics().height()) {
        return;
    }
    for (int i = 0; i < std::ssize(grid.cells); ++i) {
        const double number = grid.cells[i].mean;
        QString text = to_qt(short_number(number));
        if (fontMetrics().horizontalAdvance(text) > each.width() - 4) {
            text = QString::number(number, 'g', 2);
        }
        if (grid.cells[i].is_all_finite() && fontMetrics().horizontalAdvance(text) <= each.width() - 2) {
            painter.setPen(qGray(color_of(picture_->pixels[i]).rgb()) > 135 ? Qt::black : Qt::white);
            painter.drawText(cell_rect(i), Qt::AlignCenter, text);
        }
    }
}

void ValuePlot::draw_line(QPainter& painter) const
{
    const QRectF all = area();
    const QColor color = chart_color(palette());
    const auto y_of = [&](double fraction) { return all.bottom() - fraction * all.height(); };
    painter.setRenderHint(QPainter::Antialiasing, picture_->grid->tile.has_value());
    painter.setPen(QPen(color, 1));
    painter.setBrush(color);
    std::optional<QPointF> previous;
    for (int i = 0; i < std::ssize(picture_->line); ++i) {
        const QRectF cell = cell_rect(i);
        const auto& envelope = picture_->line[i];
        if (!envelope || cell.center().x() < all.left() - all.width() ||
            cell.center().x() > all.right() + all.width()) {
            previous.reset();
            continue;
        }
        const QPointF middle(cell.center().x(), y_of((envelope->low + envelope->high) / 2));
        if (previous) {
            painter.drawLine(*previous, middle);
        }
        previous = middle;
        if (picture_->grid->tile) {
            const double radius = cell.width() > 8 ? 2.5 : 0.7;
            painter.drawEllipse(middle, radius, radius);
        } else {
            painter.fillRect(
                QRectF(QPointF(cell.left(), y_of(envelope->high) - 1), QPointF(cell.right(), y_of(envelope->low) + 1)) &
                    all.adjusted(0, -2, 0, 2),
                color);
        }
    }
    painter.setRenderHint(QPainter::Antialiasing, false);
}

void ValuePlot::draw_shards(QPainter& painter) const
{
    painter.setBrush(Qt::NoBrush);
    const QRectF all = area();
    for (const ShardWindow& shard : picture_->grid->shards) {
        const QRectF box = rect_of(shard.window);
        // Borders that crowd would hide the values; the read-out still names the rank.
        QList<QLineF> borders;
        if (box.left() > all.left() + 0.5 && box.width() >= 8) {
            borders << QLineF(box.topLeft(), box.bottomLeft());
        }
        if (box.top() > all.top() + 0.5 && box.height() >= 8) {
            borders << QLineF(box.topLeft(), box.topRight());
        }
        for (const QPen& pen : {QPen(Qt::white, 2), QPen(Qt::black, 2, Qt::DashLine)}) {
            painter.setPen(pen);
            painter.drawLines(borders);
        }
        const QString name = tr("rank %1").arg(shard.rank);
        const QRectF tag(box.topLeft() + QPointF(2, 2),
                         QSizeF(fontMetrics().horizontalAdvance(name) + 6, fontMetrics().height()));
        if (box.width() > tag.width() + 8 && box.height() > tag.height() * 1.5) {
            painter.fillRect(tag, with_alpha(palette().color(QPalette::Base), 190));
            painter.setPen(palette().color(QPalette::Text));
            painter.drawText(tag, Qt::AlignCenter, name);
        }
    }
}

void ValuePlot::draw_marks(QPainter& painter) const
{
    painter.setRenderHint(QPainter::Antialiasing);
    std::array<bool, 3> seen{};
    for (const ValueMark& mark : picture_->marks) {
        const QRectF cell = cell_rect(mark.cell);
        QPointF at = cell.center();
        if (is_line() && mark.kind != ValueMark::Kind::Nan) {
            at.setY(mark.kind == ValueMark::Kind::PlusInfinity ? cell.top() + 7 : cell.bottom() - 7);
        }
        draw_symbol(painter, mark.kind, at);
        seen.at(static_cast<std::size_t>(mark.kind)) = true;
    }
    const std::array names{tr("NaN"), tr("+infinity"), tr("−infinity")};
    QPointF at(area().left() + 8, height() - 4 - fontMetrics().height() / 2.0);
    for (std::size_t kind = 0; kind < seen.size(); ++kind) {
        if (seen[kind]) {
            draw_symbol(painter, static_cast<ValueMark::Kind>(kind), at);
            painter.setPen(palette().color(QPalette::Text));
            painter.drawText(QRectF(at + QPointF(11, -20), QSizeF(200, 40)), Qt::AlignVCenter, names[kind]);
            at.rx() += fontMetrics().horizontalAdvance(names[kind]) + 34;
        }
    }
    painter.setRenderHint(QPainter::Antialiasing, false);
}

void ValuePlot::draw_axes(QPainter& painter) const
{
    const QRectF all = area();
    draw_ticks(painter, all, Qt::BottomEdge,
               index_ticks(is_turned() ? view_.rows : view_.columns, tick_room(all.width(), true)));
    const bool has_scale = picture_->grid->total.finite > 0;
    const auto numbers = has_scale ? picture_->scale.ticks(tick_room(all.height(), false)) : std::vector<AxisTick>();
    if (is_line()) {
        draw_ticks(painter, all, Qt::LeftEdge, numbers);
        painter.setPen(with_alpha(dimmed_color(palette()), 60));
        painter.drawRect(all);
        for (const AxisTick& tick : numbers) {
            const double y = all.bottom() - tick.at * all.height();
            painter.drawLine(QLineF(all.left(), y, all.right(), y));
        }
        return;
    }
    draw_ticks(painter, all, Qt::LeftEdge, index_ticks(view_.rows, tick_room(all.height(), false)), false);
    const QRectF bar(all.right() + bar_gap, all.top(), bar_width, all.height());
    for (int y = 0; has_scale && y < bar.height(); ++y) {
        painter.fillRect(QRectF(bar.left(), bar.top() + y, bar_width, 1),
                         color_of(color_at(picture_->map, 1 - y / bar.height())));
    }
    draw_ticks(painter, bar, Qt::RightEdge, numbers);
}

} // namespace shardscope::desktop
