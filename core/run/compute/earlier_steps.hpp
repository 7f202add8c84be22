#pragma once

#include "core/formats/open.hpp"

#include <vector>

namespace shardscope::compute {

/// The same part of the `count` finished steps that come before `step` in its run, oldest first. Adds a warning for
/// each unfinished one between them. Throws Usage if there are too few.
std::vector<SourcePtr> open_earlier_steps(const Checkpoint& step, std::size_t count, const OpenOptions& options,
                                          std::vector<Notice>& notices);

} // namespace shardscope::compute
