#pragma once

#include "core/model/box.hpp"

#include <string_view>

namespace shardscope::tensorflow {

/// Where the bytes of one box of a variable lie.
struct Piece {
    Box box;
    int shard = 0;
    std::uint64_t offset_bytes = 0;
    std::uint64_t size_bytes = 0;
    /// Unmasked.
    std::uint32_t crc = 0;
};

struct Variable {
    std::string key;
    /// TensorFlow's DataType number.
    int dtype = 0;
    Shape shape;
    /// They cover the shape exactly once, unless there is a fault.
    std::vector<Piece> pieces;
    std::string fault;
};

struct BundleIndex {
    int shards = 0;
    bool is_big_endian = false;
    /// By key, without the entries of slices.
    std::vector<Variable> variables;
};

/// Errors and faults do not name the file.
BundleIndex parse_index(std::string_view table);

} // namespace shardscope::tensorflow
