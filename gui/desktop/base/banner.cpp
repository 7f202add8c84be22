#include "gui/desktop/base/banner.hpp"

#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QBoxLayout>
#include <QPainter>
#include <QPushButton>
#include <QStyle>

namespace shardscope::desktop {

Banner::Banner(const QString& name, bool dismissible) : label_(plain_label(name + "_text"))
{
    setObjectName(name);
    auto* icon = new QLabel;
    icon->setPixmap(style()->standardIcon(QStyle::SP_MessageBoxWarning).pixmap(20));
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(10, 6, 6, 6);
    row->addWidget(icon);
    row->addWidget(label_, 1);
    if (dismissible) {
        auto* dismiss = new QPushButton(tr("Dismiss"));
        connect(dismiss, &QPushButton::clicked, this, [this] { set_text({}); });
        row->addWidget(dismiss);
    }
    hide();
}

void Banner::set_text(const QString& text)
{
    constexpr qsizetype longest = 1500;
    label_->setText(text.size() > longest ? text.left(longest / 2) + " … " + text.right(longest / 2) : text);
    setVisible(!text.isEmpty());
}

QString Banner::text() const
{
    return label_->text();
}

void Banner::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(with_alpha(alert_color(palette()), 150));
    painter.setBrush(with_alpha(alert_color(palette()), 28));
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4);
}

} // namespace shardscope::desktop
