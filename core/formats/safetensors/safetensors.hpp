#pragma once

#include "core/formats/probe.hpp"

namespace shardscope::safetensors {

/// A single file, a Hugging Face folder, or its index file.
SourcePtr try_open(const Probe& probe);

} // namespace shardscope::safetensors
