#pragma once

#include "core/plan/recipe.hpp"
#include "core/plan/resolve/draft.hpp"

namespace shardscope {

/// Decides how each draft is cut on `mesh`: by the recipe's rules, and else by its layout in `basis`, which is the
/// wanted tree if there is one and else the source. Throws Usage for a rule that matches nothing, or names an axis or a
/// rank that the mesh lacks.
void choose_layouts(std::vector<Draft>& drafts, const Checkpoint& source, const Checkpoint& basis, const Recipe& recipe,
                    const Mesh& mesh);

} // namespace shardscope
