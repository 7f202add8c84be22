#pragma once

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/joining/rank_leaves.hpp"
#include "core/formats/source.hpp"

/// Pieces that the ranks saved of one tensor, laid along a dimension.
namespace shardscope::ranks {

/// Where each rank's piece goes: end to end or, given `fused_parts`, a run of it into each part. The shards are by
/// rank, and then in the order of the piece. Throws Usage if the pieces cannot have been cut from those parts.
Layout layout_along(const Checkpoint& checkpoint, const Pieces& pieces, std::size_t axis, const Shape& fused_parts);

StoredTensor stored_along(const Source& source, const Pieces& pieces, const Layout& layout, std::size_t axis);

} // namespace shardscope::ranks
