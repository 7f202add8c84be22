#pragma once

#include "core/model/box_index.hpp"
#include "core/storage/output_file.hpp"

#include <map>
#include <mutex>

/// Arrays of zarr version 2, uncompressed, with a file for each chunk.
namespace shardscope::zarr {

/// TensorStore holds a whole chunk in memory to read any of it.
inline constexpr std::uint64_t wanted_chunk_bytes = std::uint64_t{64} << 20U;

/// The shape of chunks that tile `block`: of at most wanted_chunk_bytes, if its sizes have the small factors for that.
Shape chunk_shape_for(const TensorType& block);

/// The chunks of an array. `chunk_shape` must divide `shape`.
BoxIndex chunk_grid(const Shape& shape, const Shape& chunk_shape);

/// Creates `folder` with its `.zarray`.
void create_array(const Location& folder, const TensorType& type, const Shape& chunk_shape);

/// The name of a chunk's file.
std::string chunk_name(const Box& chunk);

/// Writes chunks in runs, and keeps each open only until it is full. Safe to use from several threads.
class ChunkWriter {
public:
    void write(const Location& folder, DType dtype, const Box& chunk, std::uint64_t offset_bytes,
               std::span<const std::byte> bytes);

private:
    struct OpenChunk {
        OutputFile file;
        std::uint64_t missing_bytes;
    };

    std::mutex mutex_;
    /// By key.
    std::map<std::string, OpenChunk> open_;
};

} // namespace shardscope::zarr
