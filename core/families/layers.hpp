#pragma once

#include "core/families/model.hpp"
#include "core/plan/recipe.hpp"

#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Keeping some of a model's layers.
namespace shardscope::families {

/// The layers that Recipe::layers names, in its order. Throws Usage.
std::vector<std::int64_t> parse_layers(std::string_view text, std::int64_t count);

/// Drops the other layers and numbers `kept` from 0. `stem` is a regular expression for what precedes a layer's number.
std::vector<Edit> rules_to_keep_layers(std::string_view stem, std::int64_t count, std::span<const std::int64_t> kept);

/// The stem of the `count` layers among tensors with Hugging Face's names. Throws Conflict unless there is just one.
std::string stem_of_layers(const Weights& weights, std::int64_t count);

/// How many layers their names number, for a model with no config. Throws Conflict unless they have one stem.
std::int64_t count_layers(const Weights& weights);

/// Makes the count and the per-layer settings of `config` those of `kept`. Throws Conflict for a setting that goes by a
/// layer's number and cannot follow.
void keep_layers_in(Json& config, std::int64_t count, std::span<const std::int64_t> kept);

} // namespace shardscope::families
