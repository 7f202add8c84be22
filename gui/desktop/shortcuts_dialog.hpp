#pragma once

class QMainWindow;

namespace shardscope::desktop {

/// Lists the keys of the window's menus, and those of its tree and pictures.
void show_shortcuts(QMainWindow& window);

} // namespace shardscope::desktop
