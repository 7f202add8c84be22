#pragma once

#include "core/model/checkpoint.hpp"
#include "core/model/json.hpp"
#include "core/plan/recipe.hpp"

#include <span>
#include <vector>

namespace shardscope::families {

/// Rules that put runs of layers on the stages along `stages`, so that the fullest holds as few bytes as it can, and
/// equal runs of experts on the ranks along `experts`. Either axis may be null. Throws Conflict if one is too long for
/// the model, or does not divide its experts.
std::vector<PlaceRule> place_layers_and_experts(std::span<const Leaf* const> weights, const Json& numbers,
                                                const Mesh& mesh, const MeshAxis* stages, const MeshAxis* experts);

} // namespace shardscope::families
