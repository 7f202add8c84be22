#pragma once

#include "core/formats/tensorflow/bundle_index.hpp"
#include "core/storage/byte_source.hpp"

/// Strings and variants, whose elements have lengths of their own and whose CRC is not that of their stored bytes.
/// `bytes` are those of `piece` alone. All of these throw Corrupt.
namespace shardscope::tensorflow {

void check_strings(const ByteSource& bytes, const Piece& piece);
void check_variants(const ByteSource& bytes, const Piece& piece);

/// Checked, and in C order.
std::vector<std::string> read_strings(const ByteSource& bytes, const Piece& piece);

} // namespace shardscope::tensorflow
