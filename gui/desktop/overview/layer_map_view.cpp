#include "gui/desktop/overview/layer_map_view.hpp"

#include "gui/desktop/base/background.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QKeyEvent>

#include <algorithm>
#include <cstddef>
#include <utility>

namespace shardscope::desktop {

LayerMapView::LayerMapView() : Chart("layer_map", tr("Map of layers by parts"))
{
    setMinimumSize(200, 60);
}

LayerMapView::~LayerMapView()
{
    release_in_background(std::move(map_));
}

void LayerMapView::show_map(std::shared_ptr<const LayerMap> map)
{
    if (!map_ || map_->grid != map->grid) {
        hovered_.reset();
        chosen_.reset();
        marks_.clear();
        is_dragging_ = false;
        point_at(-1);
    }
    release_in_background(std::exchange(map_, std::move(map)));
    // A few rows take only the room that they can use, so that the legend stays near.
    const QFontMetricsF metrics(font());
    const MapLayout roomy(*map_->grid, width() - 1.0, QWIDGETSIZE_MAX, metrics.horizontalAdvance(u'0'),
                          metrics.height());
    setMaximumHeight(std::max(minimumHeight(), qRound(roomy.cell(roomy.rows - 1, 0).y + roomy.cell_height) + 6));
    read_out();
}

void LayerMapView::mark(std::vector<bool> marks)
{
    marks_ = std::move(marks);
    bool keeps_choice = marks_.empty() || is_dragging_ || !chosen_;
    for (int part = 0; !keeps_choice && part < part_count(); ++part) {
        keeps_choice = marks_[part] && chosen_->joined(cell_of(part)) == *chosen_;
    }
    if (!keeps_choice) {
        chosen_.reset();
        point_at(-1);
    }
    read_out();
}

MapLayout LayerMapView::places() const
{
    const QFontMetricsF metrics(font());
    return {*map_->grid, width() - 1.0, height() - 1.0, metrics.horizontalAdvance(u'0'), metrics.height()};
}

int LayerMapView::part_count() const
{
    return map_ ? static_cast<int>(map_->cells.size()) : 0;
}

int LayerMapView::row_length() const
{
    return map_ ? static_cast<int>(map_->grid->columns.size()) : 1;
}

CellRange LayerMapView::cell_of(int part) const
{
    return CellRange::cell(part / row_length(), part % row_length());
}

QRectF LayerMapView::part_rect(int part) const
{
    const Tile tile = places().cell(cell_of(part).top, cell_of(part).left);
    return {tile.x, tile.y, tile.width, tile.height};
}

QString LayerMapView::enter(int part)
{
    return to_qt(map_->describe(cell_of(part)));
}

void LayerMapView::read_out()
{
    if (map_) {
        const auto& range = hovered_ ? hovered_ : chosen_;
        const QString sentence = to_qt(range ? map_->describe(*range) : map_->hint);
        setAccessibleDescription(sentence);
        emit described(sentence);
        update();
    }
}

void LayerMapView::choose(const CellRange& end, bool extends)
{
    anchor_ = extends && chosen_ ? anchor_ : end;
    chosen_ = anchor_.joined(end);
    hovered_.reset();
    point_at((static_cast<int>(end.top) * row_length()) + static_cast<int>(end.left));
    read_out();
}

std::optional<MapLayout::Hit> LayerMapView::hit(const QMouseEvent& event) const
{
    return map_ ? places().hit(event.position().x(), event.position().y()) : std::nullopt;
}

void LayerMapView::mousePressEvent(QMouseEvent* event)
{
    const auto found = hit(*event);
    if (!found || event->button() != Qt::LeftButton) {
        return;
    }
    if (found->is_margin) {
        emit range_toggled(found->range);
        return;
    }
    is_dragging_ = true;
    choose(found->range, event->modifiers().testFlag(Qt::ShiftModifier));
}

void LayerMapView::mouseMoveEvent(QMouseEvent* event)
{
    const auto found = hit(*event);
    if (is_dragging_) {
        if (found && !found->is_margin) {
            choose(found->range, true);
        }
    } else if (const auto range = found ? std::optional(found->range) : std::nullopt; range != hovered_) {
        hovered_ = range;
        read_out();
    }
}

void LayerMapView::mouseReleaseEvent(QMouseEvent* /*event*/)
{
    if (std::exchange(is_dragging_, false) && chosen_) {
        emit range_chosen(*chosen_);
    }
}

void LayerMapView::leaveEvent(QEvent* /*event*/)
{
    hovered_.reset();
    read_out();
}

void LayerMapView::keyPressEvent(QKeyEvent* event)
{
    const bool has_shift = event->modifiers().testFlag(Qt::ShiftModifier);
    if (chosen_ && event->key() == Qt::Key_Space) {
        const LayerGrid& grid = *map_->grid;
        if (has_shift) {
            emit range_toggled(grid.row(chosen_->top).joined(grid.row(chosen_->bottom)));
        } else if (event->modifiers().testFlag(Qt::ControlModifier)) {
            emit range_toggled(grid.column(chosen_->left).joined(grid.column(chosen_->right)));
        } else {
            emit range_toggled(*chosen_);
        }
        return;
    }
    const int before = pointed();
    Chart::keyPressEvent(event);
    if (pointed() != before) {
        choose(cell_of(before < 0 ? 0 : pointed()), has_shift);
        emit range_chosen(*chosen_);
    }
}

} // namespace shardscope::desktop
