#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// For a step that is written as its trainer wrote it. Marks the members that stay as they are, fits the others to
/// their own formats, and makes a conflict of whatever the trainer could not resume from. Sets the frame's
/// StepContents.
void fit_to_step(Resolution& resolution, const Checkpoint& source, const Recipe& recipe);

} // namespace shardscope
