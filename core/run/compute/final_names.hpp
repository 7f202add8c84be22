#pragma once

#include "core/run/compute/workbench.hpp"

namespace shardscope::compute {

/// Carries out the naming_rules of `recipe` on `tree`, so that later stages see the names and the shapes of the result.
/// Throws as make_plan does.
void take_final_names(Table& table, Tree& tree, const Recipe& recipe);

} // namespace shardscope::compute
