#pragma once

#include "core/formats/probe.hpp"

namespace shardscope::gguf {

/// A GGUF file, any part of a split one, or a folder with one model. Quantised tensors are opaque. The stored type of
/// each metadata value is in the root's hints, as "gguf.type:KEY".
SourcePtr try_open(const Probe& probe);

} // namespace shardscope::gguf
