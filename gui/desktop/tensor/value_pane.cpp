#include "gui/desktop/tensor/value_pane.hpp"

#include "core/model/text.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QBoxLayout>
#include <QPainter>

namespace shardscope::desktop {

ValuePane::ValuePane(const QString& name, const QString& accessible_name) : tools_(new QWidget(this))
{
    setObjectName(name);
    setAccessibleName(accessible_name);
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setMinimumSize(280, 130);
    auto* row = new QHBoxLayout(tools_);
    row->setContentsMargins({});
    row->setSpacing(3);
    connect(this, &ValuePane::described, this, &QWidget::setAccessibleDescription);
}

ValuePane::~ValuePane()
{
    release_in_background(std::move(subject_.source));
}

void ValuePane::add_tool(QWidget* tool, const QString& name, const QString& tip)
{
    tool->setObjectName(name);
    tool->setToolTip(tip);
    tool->setAccessibleName(tip);
    tools_->layout()->addWidget(tool);
}

void ValuePane::show_slice(const LeafSlice& subject)
{
    const bool same_leaf = subject.source == subject_.source && subject.position == subject_.position;
    if (subject.source != subject_.source) {
        release_in_background(std::move(subject_.source));
    }
    subject_ = subject;
    forget(same_leaf);
    reload();
}

void ValuePane::reload()
{
    request_.stop();
    fault_.clear();
    stale_ = !isVisible();
    if (!stale_ && subject_.source) {
        load();
    }
    update();
}

QString ValuePane::status() const
{
    QStringList parts{fault_.isEmpty() ? exactness() : fault_};
    if (request_.is_running() && request_.percent() > 0) {
        parts << tr("reading all, %1%").arg(request_.percent());
    }
    parts.removeAll(QString());
    return parts.join(" · ");
}

int ValuePane::tick_room(double length, bool across) const
{
    return static_cast<int>(length / (fontMetrics().height() * (across ? 4.5 : 2)));
}

void ValuePane::draw_ticks(QPainter& painter, const QRectF& area, Qt::Edge edge, const std::vector<AxisTick>& ticks,
                           bool rising) const
{
    painter.setPen(dimmed_color(palette()));
    const double line = fontMetrics().height();
    double taken = -1e9;
    for (const AxisTick& tick : ticks) {
        const QString text = to_qt(tick.label);
        QRectF box(0, 0, fontMetrics().horizontalAdvance(text) + 2, line);
        if (edge == Qt::BottomEdge) {
            const double x = area.left() + tick.at * area.width();
            painter.drawLine(QLineF(x, area.bottom(), x, area.bottom() + 3));
            box.moveTopLeft({std::max(std::min(x - box.width() / 2, width() - box.width()), 0.0), area.bottom() + 3});
            if (box.left() < taken + 6) {
                continue;
            }
            taken = box.right();
        } else {
            const double y = area.top() + (rising ? 1 - tick.at : tick.at) * area.height();
            const bool is_left = edge == Qt::LeftEdge;
            const double x = is_left ? area.left() - 3 : area.right();
            painter.drawLine(QLineF(x, y, x + 3, y));
            box.moveTopLeft({is_left ? x - 2 - box.width() : x + 5, y - line / 2});
        }
        painter.drawText(box, Qt::AlignCenter, text);
    }
}

void ValuePane::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.fillRect(rect(), palette().base());
    if (!subject_.source) {
        return;
    }
    if (!fault_.isEmpty()) {
        painter.setPen(alert_color(palette()));
        painter.drawText(rect().adjusted(12, 12, -12, -12), Qt::AlignCenter | Qt::TextWordWrap, fault_);
        return;
    }
    painter.save();
    draw(painter);
    painter.restore();

    QRect caption(6, 0, width() - 12, caption_height() - 2);
    const QString state = status();
    painter.setPen(state.startsWith("Sampled") ? alert_color(palette()) : dimmed_color(palette()));
    painter.drawText(caption, Qt::AlignRight | Qt::AlignVCenter, state);
    caption.setWidth(caption.width() - fontMetrics().horizontalAdvance(state) - 12);
    QFont bold = font();
    bold.setBold(true);
    painter.setFont(bold);
    painter.setPen(palette().color(QPalette::Text));
    const QString title = to_qt(printable(subject_.leaf().path)) + ' ' + part_shown();
    painter.drawText(caption, Qt::AlignVCenter,
                     painter.fontMetrics().elidedText(title, Qt::ElideLeft, caption.width()));
    painter.setPen(palette().color(hasFocus() ? QPalette::Highlight : QPalette::Mid));
    painter.drawRect(rect().adjusted(0, 0, -1, -1));
}

void ValuePane::showEvent(QShowEvent* /*event*/)
{
    if (stale_) {
        reload();
    }
}

void ValuePane::hideEvent(QHideEvent* /*event*/)
{
    stale_ = stale_ || request_.is_running();
    request_.stop();
}

void ValuePane::timerEvent(QTimerEvent* /*event*/)
{
    if (!request_.is_running()) {
        progress_.stop();
    }
    update();
}

} // namespace shardscope::desktop
