#include "gui/desktop/tensor/histogram_pane.hpp"

#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QCheckBox>
#include <QKeyEvent>
#include <QPainter>

namespace shardscope::desktop {

HistogramPane::HistogramPane()
    : ValuePane("histogram", tr("Histogram of the values")), log_counts_(new QCheckBox(tr("Log counts"))),
      log_values_(new QCheckBox(tr("Log magnitudes")))
{
    add_tool(log_counts_, "log_counts", tr("Logarithmic heights, which show the tails"));
    add_tool(log_values_, "log_values", tr("Count absolute values between powers of two"));
    for (QCheckBox* box : {log_counts_, log_values_}) {
        connect(box, &QCheckBox::toggled, this, [this] { point_at(-1); });
    }
}

QString HistogramPane::hint() const
{
    return tr("Point at a bar, or use the arrow keys, for its count.");
}

QString HistogramPane::part_shown() const
{
    return log_values_->isChecked() ? tr("(all magnitudes)") : tr("(all values)");
}

QString HistogramPane::exactness() const
{
    if (damaged_) {
        return tr("Cannot be read");
    }
    return histogram_ ? to_qt(histogram_->status(bins())) : tr("Reading…");
}

void HistogramPane::set_statistics(const Statistics& statistics)
{
    statistics_ = statistics;
    reload();
}

void HistogramPane::set_damaged()
{
    forget(false);
    damaged_ = true;
    reload();
}

void HistogramPane::forget(bool same_leaf)
{
    if (!same_leaf) {
        statistics_.reset();
        histogram_.reset();
        damaged_ = false;
        point_at(-1);
    }
}

void HistogramPane::load()
{
    if (damaged_ || (histogram_ && !histogram_->sampled)) {
        return;
    }
    const bool wants_sample = !histogram_;
    read(
        [statistics = statistics_, wants_sample](const LeafSlice& slice, const WorkOptions& options) {
            auto sample = wants_sample ? sampled_histogram(slice, options) : std::nullopt;
            return sample || !statistics ? sample : exact_histogram(slice, *statistics, options);
        },
        [this](const std::optional<ValueHistogram>& histogram) {
            if (histogram) {
                histogram_ = histogram;
                point_at(-1);
                if (statistics_) {
                    load();
                }
            }
        });
}

const HistogramBins& HistogramPane::bins() const
{
    static const HistogramBins none;
    if (!histogram_) {
        return none;
    }
    return log_values_->isChecked() ? histogram_->logarithmic : histogram_->linear;
}

QRectF HistogramPane::area() const
{
    return QRectF(rect()).adjusted(fontMetrics().horizontalAdvance("0.0e+00") + 14, caption_height() + 6, -16,
                                   -fontMetrics().height() - 8);
}

void HistogramPane::draw(QPainter& painter) const
{
    const std::vector<std::uint64_t>& counts = bins().counts;
    const QRectF all = area();
    if (counts.empty()) {
        painter.drawText(rect(), Qt::AlignCenter, histogram_ ? tr("No value falls in a bin.") : QString());
        return;
    }
    const ValueScale scale = bins().count_scale(log_counts_->isChecked());
    const auto ticks = count_ticks(scale, tick_room(all.height(), false));
    draw_ticks(painter, all, Qt::LeftEdge, ticks);
    draw_ticks(painter, all, Qt::BottomEdge, bins().ticks(tick_room(all.width(), true)));
    painter.setPen(with_alpha(dimmed_color(palette()), 60));
    for (const AxisTick& tick : ticks) {
        const double y = all.bottom() - tick.at * all.height();
        painter.drawLine(QLineF(all.left(), y, all.right(), y));
    }
    const double each = all.width() / double(counts.size());
    for (int i = 0; i < std::ssize(counts); ++i) {
        QRectF bar(all.left() + i * each, all.top(), each > 4 ? each - 1 : each, all.height());
        if (i == pointed_) {
            painter.fillRect(bar, with_alpha(dimmed_color(palette()), 70));
        }
        if (counts[i] > 0) {
            // A bin with one value among billions still shows.
            bar.setTop(all.bottom() - std::max(scale.fraction(double(counts[i])) * all.height(), 2.0));
            painter.fillRect(bar, chart_color(palette()));
        }
    }
}

void HistogramPane::point_at(int bin)
{
    pointed_ = std::min(bin, static_cast<int>(bins().counts.size()) - 1);
    emit described(pointed_ < 0 ? QString() : to_qt(bins().read_out(pointed_, histogram_->statistics.count())));
    update();
}

void HistogramPane::mouseMoveEvent(QMouseEvent* event)
{
    const double x = (event->position().x() - area().left()) / area().width();
    point_at(area().contains(event->position()) ? static_cast<int>(x * double(bins().counts.size())) : -1);
}

void HistogramPane::keyPressEvent(QKeyEvent* event)
{
    if (event->key() == Qt::Key_Left || event->key() == Qt::Key_Right) {
        point_at(std::max(pointed_ + (event->key() == Qt::Key_Left ? -1 : 1), 0));
    } else {
        ValuePane::keyPressEvent(event);
    }
}

} // namespace shardscope::desktop
