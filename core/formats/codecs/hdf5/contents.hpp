#pragma once

#include "core/formats/codecs/hdf5/library.hpp"
#include "core/model/value.hpp"

/// What the datasets and attributes of other programs mean. Only for the child process of an IsolatedReader.
namespace shardscope::hdf5 {

/// The most that one attribute or dataset of strings may take, since these are held in memory.
inline constexpr std::uint64_t max_value_bytes = std::uint64_t{256} << 20U;
inline constexpr std::int64_t max_value_items = 10'000'000;

struct NumberType {
    DType dtype = DType::UInt8;
    bool is_big_endian = false;
};

/// Nothing unless `type` is bit for bit one of our dtypes, or an enumeration over one.
std::optional<NumberType> number_type_of(hid_t type);

/// Whether elements refer to other places in the file, so that their bytes alone mean nothing.
bool has_pointers(hid_t type);

/// A dataset or attribute of strings or numbers, or with no dataspace. Throws Unsupported for any other.
Value read_value(hid_t object, hid_t type, hid_t space);

/// An attribute that cannot be read has, as its value, a sentence that says why.
std::vector<std::pair<std::string, Value>> attributes_of(hid_t object);

} // namespace shardscope::hdf5
