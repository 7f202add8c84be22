#pragma once

#include "core/view/tree/selection.hpp"

namespace shardscope {

/// A selection that is made with one click.
struct Preset {
    std::string_view name;
    bool (*skips)(const Leaf& leaf) = nullptr;
};

std::span<const Preset> presets();

Selection apply_preset(const Preset& preset, const Outline& outline);

/// Whether the leaf is named as PyTorch, Lightning, DeepSpeed, optax or TensorFlow name what only training needs:
/// optimizers, schedules, random state and counters. Whatever is in doubt counts as a weight.
bool is_training_state(const Leaf& leaf);

} // namespace shardscope
