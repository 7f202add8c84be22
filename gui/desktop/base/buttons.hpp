#pragma once

#include <QAction>
#include <QPushButton>

namespace shardscope::desktop {

/// A button that triggers `action` and has its name.
inline QPushButton* button_for(QAction* action)
{
    auto* button = new QPushButton(action->text().remove(QChar(u'&')));
    button->setObjectName(action->objectName());
    const QString keys = action->shortcut().toString(QKeySequence::NativeText);
    button->setToolTip(action->whatsThis().isEmpty() ? keys : action->whatsThis() + " (" + keys + ")");
    button->setEnabled(action->isEnabled());
    QObject::connect(button, &QPushButton::clicked, action, &QAction::trigger);
    QObject::connect(action, &QAction::enabledChanged, button, &QWidget::setEnabled);
    return button;
}

} // namespace shardscope::desktop
