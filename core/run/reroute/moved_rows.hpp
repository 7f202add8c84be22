#pragma once

#include "core/formats/source.hpp"
#include "core/storage/byte_source.hpp"

namespace shardscope {

/// The bytes of a tensor whose row i is row `old_rows[i]` of a saved leaf, or zeros where that is -1. Rising rows are
/// gathered in long reads, in fixed memory.
ByteSourcePtr moved_rows(SourcePtr source, std::size_t leaf, std::shared_ptr<const std::vector<std::int64_t>> old_rows);

} // namespace shardscope
