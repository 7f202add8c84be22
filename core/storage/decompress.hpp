#pragma once

#include "core/storage/byte_source.hpp"

namespace shardscope {

enum class Compression : std::uint8_t {
    Deflate, ///< Raw, as in zip.
    Zstd,    ///< One frame or several, with or without a stated size.
    Zlib,    ///< Deflate with a header and an Adler-32, as in HDF5. check_whole completes that.
};

/// The decompressed bytes, streamed in fixed memory. Reading from the middle decodes all before it, so a tensor over
/// it is StoredTensor::sequential. A stream that is shorter or longer than `size_bytes` is Corrupt.
ByteSourcePtr decompressed(ByteSourcePtr compressed, Compression compression, std::uint64_t size_bytes);

/// For data of unknown size. Throws Unsupported as soon as it passes `limit_bytes`.
std::string decompress_all(const ByteSourcePtr& compressed, Compression compression, std::uint64_t limit_bytes);

} // namespace shardscope
