#pragma once

#include "core/plan/resolve/draft.hpp"
#include "core/run/compute/workbench.hpp"

#include <span>

namespace shardscope::compute {

/// Has the sums and merges that `drafts` cast rounded straight to that dtype, so that they are rounded only once. The
/// drafts are those of `tree`.
void round_as_cast(Table& table, Tree& tree, std::span<const Draft> drafts);

} // namespace shardscope::compute
