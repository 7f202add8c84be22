#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"
#include "gui/desktop/overview/layer_map_view.hpp"

#include <QPainter>

#include <algorithm>
#include <array>
#include <cstddef>

namespace shardscope::desktop {
namespace {

QRectF rect_of_tile(const Tile& tile)
{
    return {tile.x, tile.y, tile.width, tile.height};
}

/// On whole pixels, with a gap to its neighbours if there is room for one.
QRect face_of(const Tile& tile)
{
    const QPoint corner(qRound(tile.x), qRound(tile.y));
    const QSize size(qRound(tile.x + tile.width) - corner.x(), qRound(tile.y + tile.height) - corner.y());
    return {corner, (size - QSize(tile.width >= 6 ? 1 : 0, tile.height >= 5 ? 1 : 0)).expandedTo({1, 1})};
}

void draw_tick_box(QPainter& painter, const QPalette& palette, QPointF middle, double room, Tick tick)
{
    const double half = std::min(room - 3, 10.0) / 2;
    if (half < 2.5) {
        return;
    }
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.translate(middle);
    painter.setPen(with_alpha(dimmed_color(palette), 170));
    painter.setBrush(palette.base());
    painter.drawRoundedRect(QRectF(-half, -half, 2 * half, 2 * half), 1.5, 1.5);
    painter.setPen(QPen(palette.color(QPalette::Text), 1.2));
    if (tick == Tick::Restored) {
        const std::array<QPointF, 3> mark{{{-0.55 * half, 0}, {-0.1 * half, 0.5 * half}, {0.6 * half, -0.55 * half}}};
        painter.drawPolyline(mark.data(), mark.size());
    } else if (tick == Tick::Mixed) {
        painter.drawLine(QPointF(-0.5 * half, 0), QPointF(0.5 * half, 0));
    }
    painter.restore();
}

void draw_frame(QPainter& painter, const MapLayout& where, const CellRange& range, const QPen& pen)
{
    painter.setPen(pen);
    for (std::size_t panel = range.top / where.panel_rows; panel <= range.bottom / where.panel_rows; ++panel) {
        const std::size_t first = std::max(range.top, panel * where.panel_rows);
        const std::size_t last = std::min(range.bottom, ((panel + 1) * where.panel_rows) - 1);
        painter.drawRect(face_of(where.cell(first, range.left))
                             .united(face_of(where.cell(last, range.right)))
                             .adjusted(-1, -1, 0, 0));
    }
}

} // namespace

void LayerMapView::draw(QPainter& painter) const
{
    if (!map_) {
        return;
    }
    const MapLayout where = places();
    draw_cells(painter, where);
    draw_margins(painter, where);
    draw_marks(painter, where);
    if (hovered_) {
        draw_frame(painter, where, *hovered_, QPen(palette().color(QPalette::Text), 1));
    }
    if (chosen_) {
        draw_frame(painter, where, *chosen_, QPen(palette().color(QPalette::Text), 2));
    }
}

void LayerMapView::draw_cells(QPainter& painter, const MapLayout& where) const
{
    const QPalette& colors = palette();
    const QFontMetrics metrics = fontMetrics();
    const bool has_text = where.cell_height >= metrics.ascent() && where.cell_width >= 2 * metrics.height();
    const QBrush hatch(dimmed_color(colors), Qt::BDiagPattern);
    for (std::size_t row = 0; row < where.rows; ++row) {
        for (std::size_t column = 0; column < where.columns; ++column) {
            const LayerMap::Cell& cell = map_->at(row, column);
            if (cell.sum.leaves == 0) {
                continue;
            }
            const QRect face = face_of(where.cell(row, column));
            const Tick tick = cell.sum.tick();
            const QColor fill = color_of(colors, cell.fill);
            painter.fillRect(face, tick == Tick::Restored ? fill : with_alpha(fill, tick == Tick::Mixed ? 170 : 50));
            if (tick != Tick::Restored && where.cell_width >= 6) {
                painter.fillRect(face, hatch);
            } else if (has_text && metrics.horizontalAdvance(to_qt(cell.text)) < face.width()) {
                painter.setPen(color_of(colors, ink_on(cell.fill)));
                painter.drawText(face, Qt::AlignCenter, to_qt(cell.text));
            }
        }
    }
}

void LayerMapView::draw_marks(QPainter& painter, const MapLayout& where) const
{
    painter.setPen(QPen(palette().color(QPalette::Text), 1.5));
    for (std::size_t at = 0; at < marks_.size(); ++at) {
        if (!marks_[at]) {
            continue;
        }
        // Only the edges that no marked neighbour shares.
        const std::size_t row = at / where.columns;
        const std::size_t column = at % where.columns;
        const QRectF face = rect_of_tile(where.cell(row, column)).translated(-0.5, -0.5);
        if (row % where.panel_rows == 0 || !marks_[at - where.columns]) {
            painter.drawLine(face.topLeft(), face.topRight());
        }
        if (row + 1 == where.rows || (row + 1) % where.panel_rows == 0 || !marks_[at + where.columns]) {
            painter.drawLine(face.bottomLeft(), face.bottomRight());
        }
        if (column == 0 || !marks_[at - 1]) {
            painter.drawLine(face.topLeft(), face.bottomLeft());
        }
        if (column + 1 == where.columns || !marks_[at + 1]) {
            painter.drawLine(face.topRight(), face.bottomRight());
        }
    }
}

void LayerMapView::draw_margins(QPainter& painter, const MapLayout& where) const
{
    constexpr double box = MapLayout::box_room;
    const LayerGrid& grid = *map_->grid;
    const auto write = [&](const QRectF& room, int flags, const LayerGrid::Line& line) {
        painter.drawText(room, flags | Qt::TextDontClip,
                         fontMetrics().elidedText(to_qt(line.label), Qt::ElideLeft, qRound(room.width())));
    };
    painter.setPen(palette().color(QPalette::Text));
    for (std::size_t row = 0; row < where.rows; ++row) {
        const QRectF margin = rect_of_tile(where.row_margin(row));
        draw_tick_box(painter, palette(), {margin.right() - (box / 2) - 1, margin.center().y() - 0.5},
                      where.cell_height, map_->row_ticks[row]);
        if (row % where.row_stride == 0) {
            write(margin.adjusted(0, 0, -box - 3, 0), Qt::AlignRight | Qt::AlignVCenter, grid.rows[row]);
        }
    }
    for (std::size_t panel = 0; panel < where.panels; ++panel) {
        for (std::size_t column = 0; column < where.columns; ++column) {
            const QRectF margin = rect_of_tile(where.column_margin(panel, column));
            draw_tick_box(painter, palette(), {margin.center().x(), margin.bottom() - (box / 2) - 1}, where.cell_width,
                          map_->column_ticks[column]);
            if (column % where.column_stride != 0) {
                continue;
            }
            painter.save();
            painter.translate(margin.center().x(), margin.bottom() - box - 1);
            const double tall = margin.height() - box;
            const double wide = where.cell_width * static_cast<double>(where.column_stride);
            if (where.turns_labels) {
                painter.rotate(-90);
                write({0, -wide / 2, tall, wide}, Qt::AlignLeft | Qt::AlignVCenter, grid.columns[column]);
            } else {
                write({-wide / 2, -tall, wide, tall}, Qt::AlignHCenter | Qt::AlignBottom, grid.columns[column]);
            }
            painter.restore();
        }
    }
}

} // namespace shardscope::desktop
