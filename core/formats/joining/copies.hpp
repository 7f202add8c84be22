#pragma once

#include "core/formats/joining/rank_leaves.hpp"
#include "core/formats/source.hpp"
#include "core/storage/byte_source.hpp"

namespace shardscope::ranks {

/// The C-order bytes of a tensor that every one of `copies` should hold. Each read, which must be of whole elements,
/// reads them all, and throws Corrupt with the ranks that differ. The copies must have one type and be undamaged.
ByteSourcePtr compared_copies(SourcePtr source, const Pieces& copies);

} // namespace shardscope::ranks
