#pragma once

#include "core/formats/probe.hpp"

namespace shardscope::flax {

/// A file from flax.serialization, a Hugging Face folder of Flax weights, or its index file.
SourcePtr try_open(const Probe& probe);

} // namespace shardscope::flax
