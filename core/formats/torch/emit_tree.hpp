#pragma once

#include "core/formats/torch/emit_data.hpp"

namespace shardscope::torch {

/// Pickles all that is below `top`, by the rules in hints.hpp. A container whose class no pickle named, or whose
/// children no longer fit its kind, becomes a dict. A Placeholder is left out, or is None among items.
void emit_tree(pickle::Emitter& out, DataEmitter& data, const Branch& top);

} // namespace shardscope::torch
