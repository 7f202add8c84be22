#pragma once

#include "core/plan/resolve/derivation.hpp"

#include <map>

namespace shardscope {

/// By dimension, the sizes of the fused parts that were declared for a tensor. They are empty for a dimension in which
/// a shape rule has left it unknown where the parts lie.
using Fusion = std::map<std::size_t, Shape>;

Fusion fusion_of(const Layout& layout);

/// That of the result of `step`, given those of its inputs.
Fusion fusion_after(const Derivation& step, std::span<const Fusion> inputs);

} // namespace shardscope
