#pragma once

#include "core/formats/probe.hpp"

namespace shardscope::keras {

/// Keras's `.weights.h5`, legacy `.h5`, `.keras` and sharded weights, as the format "keras"; any other HDF5 file, as
/// "h5"; or a folder with one of them.
SourcePtr try_open(const Probe& probe);

} // namespace shardscope::keras
