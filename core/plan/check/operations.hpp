#pragma once

#include "core/plan/plan.hpp"

namespace shardscope::check {

/// Why the arithmetic of `plan` is not sound or is not that of its first source; empty if it is both. Each operand must
/// exist, each operation's shapes must fit, and the pieces of a gathered operand must cover it exactly once, from the
/// right elements.
Message computation_fault(const Plan& plan, const Checkpoint& source);

} // namespace shardscope::check
