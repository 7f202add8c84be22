#include "gui/desktop/welcome_page.hpp"

#include "gui/desktop/base/buttons.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>

namespace shardscope::desktop {

QWidget* make_welcome_page(const QList<QAction*>& ways_in, const QStringList& recent,
                           const std::function<void(const QString&)>& open)
{
    auto* page = new QWidget;
    auto* column = new QVBoxLayout(page);
    const auto add_centered = [&](QWidget* widget) { column->addWidget(widget, 0, Qt::AlignHCenter); };
    column->addStretch(2);

    auto* logo = new QLabel;
    logo->setPixmap(QIcon(":/shardscope.png").pixmap(88));
    add_centered(logo);
    auto* title = new QLabel(QObject::tr("Drop a checkpoint here"));
    emphasize(title, 1.7);
    add_centered(title);
    add_centered(new QLabel(QObject::tr("Browse it, untick what you do not need, and restore or reshard the rest.")));
    add_centered(new QLabel(QObject::tr("A file, a model's folder, a whole run or an address will do.")));
    column->addSpacing(14);

    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    for (QAction* action : ways_in) {
        buttons->addWidget(button_for(action));
    }
    buttons->addStretch();
    column->addLayout(buttons);

    if (!recent.isEmpty()) {
        column->addSpacing(22);
        auto* heading = new QLabel(QObject::tr("Recent"));
        emphasize(heading);
        add_centered(heading);
    }
    for (const QString& location : recent) {
        auto* button = new QPushButton(plain_caption(location));
        button->setObjectName("recent");
        button->setFlat(true);
        button->setCursor(Qt::PointingHandCursor);
        button->setToolTip(plain_tooltip(location));
        QObject::connect(button, &QPushButton::clicked, page, [open, location] { open(location); });
        add_centered(button);
    }
    column->addStretch(3);
    return page;
}

} // namespace shardscope::desktop
