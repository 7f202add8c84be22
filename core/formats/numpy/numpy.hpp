#pragma once

#include "core/formats/probe.hpp"

/// NumPy's .npy files, and .npz archives of them.
namespace shardscope::numpy {

SourcePtr try_open(const Probe& probe);

} // namespace shardscope::numpy
