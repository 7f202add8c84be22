#include "gui/desktop/planning/rank_charts.hpp"

#include "core/model/text.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QPainter>

#include <algorithm>
#include <cmath>

namespace shardscope::desktop {
namespace {

/// The part of a chart that is left by a title above, an axis to the left, and `lines_below` lines of text.
QRectF plot_area(const QWidget& chart, int lines_below)
{
    const int line = chart.fontMetrics().height();
    return QRectF(chart.rect())
        .adjusted(line + chart.fontMetrics().horizontalAdvance("0000") + 8, line + 3, -3, (-lines_below * line) - 1);
}

/// Numbers as many bins as there is room for, below `area` or to its left.
void number_bins(QPainter& painter, const QRectF& area, const RankBins& bins, Qt::Orientation orientation)
{
    const bool is_below = orientation == Qt::Horizontal;
    const QFontMetrics metrics = painter.fontMetrics();
    const double pitch = (is_below ? area.width() : area.height()) / bins.count();
    const int room = is_below ? metrics.horizontalAdvance(QString::number(bins.ranks())) + 4 : metrics.height() - 3;
    int stride = 1;
    while (stride < bins.count() && stride * pitch < room) {
        stride *= 2;
    }
    for (int bin = 0; bin < bins.count(); bin += stride) {
        const QRectF place = is_below ? QRectF(area.x() + (bin * pitch), area.bottom(), pitch, metrics.height())
                                      : QRectF(0, area.y() + (bin * pitch), area.x() - 3, pitch);
        painter.drawText(place, (is_below ? Qt::AlignHCenter : Qt::AlignRight) | Qt::AlignVCenter | Qt::TextDontClip,
                         QString::number(bins.first(bin)));
    }
}

void write_titles(QPainter& painter, const QWidget& chart, const QString& title, const QString& scale)
{
    const QRect line = chart.rect().adjusted(2, 0, -3, 0);
    painter.drawText(line, Qt::AlignLeft | Qt::AlignTop, title);
    painter.setPen(with_alpha(chart.palette().color(QPalette::Text), 185));
    if (chart.fontMetrics().horizontalAdvance(title + "  " + scale) < line.width()) {
        painter.drawText(line, Qt::AlignRight | Qt::AlignTop, scale);
    }
}

} // namespace

TrafficView::TrafficView() : Chart("traffic", tr("Bytes from each saved rank to each new rank"))
{
    setMinimumSize(180, 90);
}

void TrafficView::show_traffic(Traffic traffic)
{
    traffic_ = std::move(traffic);
    point_at(-1);
}

QRectF TrafficView::frame() const
{
    return plot_area(*this, 2);
}

QRectF TrafficView::part_rect(int part) const
{
    const QRectF area = frame();
    const QSizeF size(area.width() / traffic_.wanted.count(), area.height() / traffic_.saved.count());
    const auto [row, column] = std::div(part, row_length());
    return {area.topLeft() + QPointF(column * size.width(), row * size.height()), size};
}

QString TrafficView::enter(int part)
{
    return to_qt(describe(traffic_, part / row_length(), part % row_length()));
}

void TrafficView::draw(QPainter& painter) const
{
    const QRectF area = frame();
    const std::uint64_t most = std::ranges::max(traffic_.bytes);
    write_titles(painter, *this, tr("Who sends to whom"), tr("strongest: %1").arg(to_qt(format_bytes(most))));
    number_bins(painter, area, traffic_.saved, Qt::Vertical);
    number_bins(painter, area, traffic_.wanted, Qt::Horizontal);
    painter.drawText(QRectF(area.x(), 0, area.width(), height() - 1), Qt::AlignHCenter | Qt::AlignBottom,
                     tr("to new rank"));
    painter.save();
    painter.rotate(-90);
    painter.drawText(QRectF(-area.bottom(), 1, area.height(), area.x()),
                     Qt::AlignHCenter | Qt::AlignTop | Qt::TextDontClip, tr("from saved rank"));
    painter.restore();

    painter.fillRect(area, palette().base());
    for (int part = 0; part < part_count(); ++part) {
        if (const std::uint64_t bytes = traffic_.bytes[part]; bytes != 0) {
            const QRectF cell = part_rect(part);
            const double gap = std::min(cell.width(), cell.height()) >= 8 ? 0.5 : 0;
            const double strength = static_cast<double>(bytes) / static_cast<double>(most);
            painter.fillRect(cell.adjusted(gap, gap, -gap, -gap),
                             with_alpha(chart_color(palette()), 35 + static_cast<int>(220 * strength)));
        }
    }
    painter.drawRect(area);
    if (pointed() >= 0) {
        painter.setPen(QPen(palette().color(QPalette::Text), 2));
        painter.drawRect(part_rect(pointed()));
    }
}

LoadView::LoadView() : Chart("loads", tr("Bytes that each new rank loads"))
{
    setMinimumSize(180, 58);
}

void LoadView::show_loads(const CheckReport& check)
{
    bars_ = load_bars(check.rank_bytes);
    bins_ = RankBins(std::max(1, static_cast<int>(check.rank_bytes.size())));
    limit_ = check.limits.rank_memory_bytes;
    point_at(-1);
}

QRectF LoadView::frame() const
{
    return plot_area(*this, 1);
}

QRectF LoadView::part_rect(int part) const
{
    const QRectF area = frame();
    const double pitch = area.width() / part_count();
    return {area.x() + (part * pitch), area.y(), pitch, area.height()};
}

bool LoadView::is_over(int part) const
{
    return limit_ && bars_[part].most_bytes > *limit_;
}

QString LoadView::enter(int part)
{
    return to_qt(bars_[part].sentence) + (is_over(part) ? tr(", over the limit") : QString());
}

void LoadView::draw(QPainter& painter) const
{
    if (bars_.empty()) {
        return;
    }
    const QRectF area = frame();
    const std::uint64_t most = std::ranges::max(bars_, {}, &LoadBar::most_bytes).most_bytes;
    const auto top = static_cast<double>(std::max({most, limit_.value_or(0), std::uint64_t{1}}));
    const auto level = [&](std::uint64_t bytes) {
        return area.bottom() - (area.height() * static_cast<double>(bytes) / top);
    };
    write_titles(painter, *this, tr("Load of each new rank"), tr("most: %1").arg(to_qt(format_bytes(most))));
    number_bins(painter, area, bins_, Qt::Horizontal);
    painter.drawLine(area.bottomLeft(), area.bottomRight());
    for (int part = 0; part < part_count(); ++part) {
        const double gap = part_rect(part).width() / 8;
        QRectF bar = part_rect(part).adjusted(gap, 0, -gap, 0);
        const QColor color = is_over(part) ? alert_color(palette()) : chart_color(palette());
        // A bar for several ranks is solid up to the emptiest of them, and pale up to the fullest.
        bar.setTop(level(bars_[part].most_bytes));
        painter.fillRect(bar, with_alpha(color, 110));
        if (part == pointed()) {
            painter.setPen(QPen(palette().color(QPalette::Text), 2));
            painter.drawRect(bar.adjusted(-1, -1, 1, 0));
        }
        bar.setTop(level(bars_[part].least_bytes));
        painter.fillRect(bar, color);
    }
    if (limit_) {
        const double y = level(*limit_);
        painter.setPen(QPen(palette().color(QPalette::Text), 1, Qt::DashLine));
        painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y));
        painter.drawText(QRectF(0, y - 10, area.x() - 3, 20), Qt::AlignRight | Qt::AlignVCenter, tr("limit"));
    }
}

} // namespace shardscope::desktop
