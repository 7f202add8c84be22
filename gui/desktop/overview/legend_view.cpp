#include "gui/desktop/overview/legend_view.hpp"

#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QHelpEvent>
#include <QPainter>
#include <QPainterPath>
#include <QToolTip>

#include <algorithm>
#include <cstddef>
#include <utility>

namespace shardscope::desktop {
namespace {

constexpr int swatch_room = 14;
constexpr int share_bar_height = 10;

} // namespace

LegendView::LegendView(const QString& name, const QString& accessible_name)
{
    setObjectName(name);
    setAccessibleName(accessible_name);
    QFont small = font();
    small.setPointSizeF(small.pointSizeF() * 0.9);
    setFont(small);
}

void LegendView::show_swatches(std::vector<Swatch> swatches, std::vector<double> fractions)
{
    swatches_ = std::move(swatches);
    fractions_ = std::move(fractions);
    QStringList labels;
    for (const Swatch& swatch : swatches_) {
        labels << to_qt(swatch.label);
    }
    setAccessibleDescription(labels.join("; "));
    arrange();
    update();
}

void LegendView::arrange()
{
    constexpr int gap = 12;
    constexpr int most_lines = 3;
    const int line = fontMetrics().height() + 2;
    const int top = fractions_.empty() ? 0 : share_bar_height + 4;
    QPoint at(0, top);
    places_.clear();
    for (const Swatch& swatch : swatches_) {
        const int wide = std::min(width(), swatch_room + fontMetrics().horizontalAdvance(to_qt(swatch.label)) + 2);
        if (at.x() + wide > width()) {
            at = {0, at.y() + line};
        }
        places_.emplace_back(at, QSize(wide, line));
        at.rx() += wide + gap;
    }
    setFixedHeight(std::min(at.y() + line, top + (most_lines * line)));
}

bool LegendView::event(QEvent* event)
{
    if (event->type() == QEvent::Resize) {
        arrange();
    } else if (event->type() == QEvent::ToolTip) {
        const auto* help = static_cast<QHelpEvent*>(event);
        for (std::size_t i = 0; i < places_.size(); ++i) {
            if (places_[i].contains(help->pos()) && !swatches_[i].detail.empty()) {
                QToolTip::showText(help->globalPos(), plain_tooltip(to_qt(swatches_[i].detail)), this, places_[i]);
            }
        }
    }
    return QWidget::event(event);
}

void LegendView::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    double done = 0;
    for (std::size_t i = 0; i < swatches_.size(); ++i) {
        const QRect& place = places_[i];
        QPainterPath shapes;
        shapes.addRoundedRect(QRectF(place.left(), place.center().y() - 4, 10, 10), 2, 2);
        if (i < fractions_.size()) {
            const double wide = fractions_[i] * width();
            shapes.addRoundedRect(QRectF(done, 0, std::max(wide - 2, 1.0), share_bar_height), 2, 2);
            done += wide;
        }
        painter.fillPath(shapes, color_of(palette(), swatches_[i].shade));
        const QRect text = place.adjusted(swatch_room, 0, 0, 0);
        painter.drawText(text, Qt::AlignVCenter,
                         fontMetrics().elidedText(to_qt(swatches_[i].label), Qt::ElideMiddle, text.width()));
    }
}

} // namespace shardscope::desktop
