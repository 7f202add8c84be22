#pragma once

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/source.hpp"
#include "core/plan/plan.hpp"

#include <vector>

namespace shardscope {

/// A tensor that is put together, as it is read, from pieces of `sources`.
StoredTensor pieced_tensor(std::vector<SourcePtr> sources, const TensorType& type, std::vector<Piece> pieces);

} // namespace shardscope
