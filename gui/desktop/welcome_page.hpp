#pragma once

#include <QWidget>

#include <functional>

namespace shardscope::desktop {

/// What the window shows before anything is open: a button for each of `ways_in`, and the recent checkpoints.
QWidget* make_welcome_page(const QList<QAction*>& ways_in, const QStringList& recent,
                           const std::function<void(const QString&)>& open);

} // namespace shardscope::desktop
