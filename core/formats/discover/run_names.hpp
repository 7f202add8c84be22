#pragma once

#include "core/formats/probe.hpp"
#include "core/steps/numbered_names.hpp"

namespace shardscope {

/// sort_names, with the steps whose names have no number put in their series: Megatron's `release`, and Lightning's
/// `last.ckpt` and `-v1` copies, which are opened for the step that they hold.
SortedNames names_in_run(const Probe& run);

} // namespace shardscope
