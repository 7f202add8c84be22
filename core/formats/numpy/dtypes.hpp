#pragma once

#include "core/formats/chunks/stored_tensor.hpp"

namespace shardscope::numpy {

struct ElementType {
    DType dtype = DType::Float32;
    bool big_endian = false;
};

/// Of a type string such as "<f4"; nothing unless it is a number that a tensor can hold.
std::optional<ElementType> element_type(std::string_view descr);

/// The little-endian type string; nothing for a type that NumPy itself lacks.
std::optional<std::string> descr_of(DType dtype);

/// The fixed-width items of `data`, whose type string is such as "<U5" or "|S3", as UTF-8 or as they are, without
/// their padding. Nothing for another type, or if `data` does not start with `count` valid items.
std::optional<std::vector<std::string>> strings_in(std::string_view data, std::string_view descr, std::int64_t count);

/// An array that fills `bytes` from `offset_bytes` on. In Fortran order the first axis is the fastest.
Chunk array_chunk(ByteSourcePtr bytes, std::uint64_t offset_bytes, ElementType element, const Shape& shape,
                  bool fortran_order);

} // namespace shardscope::numpy
