#pragma once

#include "core/view/tree/selection.hpp"
#include "core/view/tree/survey.hpp"
#include "gui/web/render/element.hpp"

namespace shardscope::web {

/// The facts about a node and its checkpoint and, for a folder, where its bytes are.
Element node_panel(const Survey& survey, const Selection& selection, NodeId node);

} // namespace shardscope::web
