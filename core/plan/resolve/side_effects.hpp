#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// Warns where a rule that does what it says leaves a state that no longer trains or loads: an optimizer's counter in a
/// narrow float, or a resized tensor whose tied twin or whose moments keep the old shape.
void warn_of_side_effects(Resolution& resolution, const Recipe& recipe);

} // namespace shardscope
