#pragma once

#include "core/view/tree/outline.hpp"

namespace shardscope {

/// If the node is a trainer's bookkeeping, whose many leaves would push the weights out of sight: the key that shows
/// it, such as "args". Otherwise empty. A view gives such a node one row until it is asked for more.
std::string_view bookkeeping_key(const Outline& outline, NodeId node);

} // namespace shardscope
