#pragma once

#include "core/storage/byte_source.hpp"

namespace shardscope {

enum class CrcKind : std::uint8_t { Crc32, Crc32c };

/// The finished CRC of what gave `before`, followed by `bytes`.
std::uint32_t crc_of(CrcKind kind, std::span<const std::byte> bytes, std::uint32_t before = 0);

/// The CRC of two runs end to end, from their own.
std::uint32_t combine_crcs(CrcKind kind, std::uint32_t first, std::uint32_t second, std::uint64_t second_size_bytes);

/// `bytes`, whose CRC is taken from whatever is read, in any order and on any thread, and compared once all has been
/// read or check_whole is called. `what` names the bytes in the error, as in "the member 'data/0'".
ByteSourcePtr checked_by_crc(ByteSourcePtr bytes, CrcKind kind, std::uint32_t expected, std::string what);

} // namespace shardscope
