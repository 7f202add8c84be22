#pragma once

#include "core/formats/source.hpp"
#include "core/plan/recipe.hpp"

namespace shardscope {

/// `sources`, which are as Plan::sources, with 4-bit floats in pairs or singly wherever the recipe's format or wanted
/// tree needs the other form. The leaves keep their positions, and the sources their fingerprints.
std::vector<SourcePtr> with_float4_repacked(std::vector<SourcePtr> sources, const Recipe& recipe);

} // namespace shardscope
