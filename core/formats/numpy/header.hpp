#pragma once

#include "core/model/box.hpp"
#include "core/storage/byte_source.hpp"

namespace shardscope::numpy {

inline constexpr std::string_view signature = "\x93NUMPY";
inline constexpr std::uint64_t max_header_bytes = std::uint64_t{1} << 20U;

struct Header {
    /// A type string such as "<f4", or the Python list of a structured type's fields.
    std::string descr;
    bool fortran_order = false;
    Shape shape;
    std::uint64_t data_offset_bytes = 0;
};

/// Of a .npy file. Its errors need the file's name as context.
Header read_header(const ByteSource& file);

} // namespace shardscope::numpy
