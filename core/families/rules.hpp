#pragma once

#include "core/families/model.hpp"
#include "core/plan/recipe.hpp"

#include <span>
#include <vector>

/// The renames and shape rules that take a model from one layout to another.
///
/// On the way each tensor is called "~ROLE", "~ROLE.LAYER" or "~ROLE.EXPERT.LAYER", and is as Hugging Face has it. So
/// each layout is only ever converted to and from those, and no pattern can match a saved path by accident.
namespace shardscope::families {

/// Drops all of `tree` but `weights`, and gives those their bare names.
std::vector<Edit> rules_to_isolate(const Checkpoint& tree, const Weights& weights);

/// The rows that `target` writes the model's family with. Throws Conflict if it has no place for a role.
std::vector<const Row*> rows_to_write(const Model& model, const ModelLayout& target);

/// From the bare names to `target`, with only `layers` unless that is empty. The model needs a family.
std::vector<Edit> rules_to_convert(const Model& model, const ModelLayout& target, std::span<const std::int64_t> layers);

/// From the bare names to those that Hugging Face saves, for a model that has Hugging Face's names already.
std::vector<Edit> rules_to_tidy(const Model& model);

} // namespace shardscope::families
