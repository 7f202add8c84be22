#pragma once

#include "core/formats/source.hpp"
#include "core/plan/plan.hpp"

namespace shardscope {

/// One float64 tensor with the name and layout of `b`: that leaf, less the tensor of `type` that `pieces` make.
SourcePtr difference_source(std::vector<SourcePtr> sources, TensorType type, std::vector<Piece> pieces, LeafRef b);

} // namespace shardscope
