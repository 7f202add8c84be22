#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// Decides how each draft is laid out: by the recipe's rules, and else by its layout in `basis`, which is the
/// wanted tree if there is one and else the source. Throws Usage for a rule that matches nothing, or names an axis or a
/// rank that the mesh lacks.
void choose_layouts(Resolution& resolution, const Checkpoint& source, const Checkpoint& basis, const Recipe& recipe);

} // namespace shardscope
