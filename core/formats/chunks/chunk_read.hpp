#pragma once

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/model/kernels/buffer.hpp"

namespace shardscope {

/// Throws Corrupt unless every element of a chunk of `shape`, whose strides are spelt out, lies within its bytes.
void require_chunk_fits(const Chunk& chunk, const Shape& shape, std::size_t item_bytes);

/// Reads `part`, in the chunk's own coordinates, to `out` with `out_strides`, by rising reads from `bytes` (the
/// chunk's, or a cursor on them). Runs are read straight into place where that is possible, and through `scratch` where
/// not.
void read_chunk_part(const Chunk& chunk, const ByteSource& bytes, const Box& part, std::size_t item_bytes,
                     std::byte* out, const Shape& out_strides, Buffer& scratch);

/// About the bytes that are read for `part` of a chunk, with each of many short reads counted as a longer one.
double read_cost_bytes(const Box& part, const Shape& strides, std::size_t item_bytes, bool is_distant);

/// The ranges, counted from a chunk's first element, in which `part` of it is best fetched from a distant store.
void for_each_distant_run(const Box& part, const Shape& strides, std::size_t item_bytes,
                          const std::function<void(std::uint64_t offset_bytes, std::uint64_t size_bytes)>& visit);

} // namespace shardscope
