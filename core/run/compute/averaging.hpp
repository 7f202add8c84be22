#pragma once

#include "core/formats/open.hpp"
#include "core/run/compute/workbench.hpp"

namespace shardscope::compute {

/// Throws Usage unless the options for an average go together.
void require_sound_average(const Computing& computing);

/// Makes `tree` the average of itself and the other checkpoints that `computing` names, which are opened as `options`
/// say and dequantised as it is. Does nothing if it names none.
void average(Table& table, Tree& tree, const Computing& computing, const OpenOptions& options);

} // namespace shardscope::compute
