#pragma once

#include "core/formats/codecs/pickle/emitter.hpp"
#include "core/model/checkpoint.hpp"

#include <functional>

namespace shardscope::torch {

/// A value leaf that is neither a container nor a reference, as the Python object that its hints say it was.
void emit_value(pickle::Emitter& out, const Leaf& leaf);

/// Whether a tensor is handed back as a NumPy array: it was one, and NumPy itself has its dtype.
bool is_numpy_array(const Leaf& leaf);

/// `data` emits its bytes.
void emit_numpy_array(pickle::Emitter& out, const TensorType& type, const std::function<void()>& data);

} // namespace shardscope::torch
