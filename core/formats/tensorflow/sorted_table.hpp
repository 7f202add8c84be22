#pragma once

#include "core/storage/byte_source.hpp"

#include <functional>

/// The LevelDB-style table that is a bundle's index.
namespace shardscope::tensorflow {

/// Of the file, and again of its keys and values once they are expanded.
inline constexpr std::uint64_t max_index_bytes = std::uint64_t{1} << 30U;

/// The CRC32C that TensorFlow stored as `masked`.
std::uint32_t unmask_crc(std::uint32_t masked);

bool has_table_footer(const ByteSource& file);

using RowVisitor = std::function<void(const std::string& key, std::string_view value)>;

/// Visits the rows in order, checking each block's CRC. Errors do not name the file.
void for_each_row(std::string_view table, const RowVisitor& visit);

} // namespace shardscope::tensorflow
