#pragma once

#include "core/model/step_contents.hpp"
#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// What only a step of Megatron needs when it is written as it was saved; any other is left alone. The members of
/// `step` must know whether they are copied.
void fit_to_megatron(Resolution& resolution, StepContents& step, const Checkpoint& source, const Recipe& recipe);

} // namespace shardscope
