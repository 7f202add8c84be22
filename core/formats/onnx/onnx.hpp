#pragma once

#include "core/formats/probe.hpp"

/// The initializers of an ONNX model, with their data in the file or beside it.
namespace shardscope::onnx {

SourcePtr try_open(const Probe& probe);

} // namespace shardscope::onnx
