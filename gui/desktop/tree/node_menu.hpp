#pragma once

#include "gui/desktop/document/document.hpp"

#include <vector>

class QMenu;

namespace shardscope::desktop {

/// Adds node_actions to `menu`, whose parent widget also gets the dialog that asks for a new name.
void add_node_actions(QMenu& menu, Document& document, const std::vector<NodeId>& nodes);

} // namespace shardscope::desktop
