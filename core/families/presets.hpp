#pragma once

#include "core/families/expansion.hpp"
#include "core/model/json.hpp"

#include <string>

/// What the presets of shard rules need to know of the model.
namespace shardscope::families {

bool is_model_preset(const std::string& name);

/// Gives the recipe, before its own rules, those that its presets need for the tensors of `tree`: for fused
/// projections, experts, adapters and scales, and all those of "pipeline" and "experts", which they replace. Adds a
/// conflict if tensor parallelism would cut a head or a block of quantised weights. `numbers` are as Model::numbers.
void fit_presets(Expansion& expansion, const Checkpoint& tree, const Json& numbers);

} // namespace shardscope::families
