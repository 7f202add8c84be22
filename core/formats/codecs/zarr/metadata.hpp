#pragma once

#include "core/formats/codecs/zarr/store.hpp"
#include "core/model/box.hpp"

namespace shardscope::zarr {

inline constexpr std::int64_t max_chunks_per_array = std::int64_t{1} << 22U;

/// What `.zarray` (version 2) or `zarr.json` (version 3) says.
struct Metadata {
    TensorType type;
    /// What one key of the store covers.
    Shape value_shape;
    /// What is compressed as one. It divides value_shape, and differs from it only if there is an index.
    Shape chunk_shape;

    /// Where the `sharding_indexed` codec puts its index within a value.
    enum class Index : std::uint8_t { None, AtStart, AtEnd };
    Index index = Index::None;
    bool index_has_checksum = false;

    bool is_compressed = false;
    bool is_big_endian = false;

    /// A value's key is the prefix ("c" in version 3) and its coordinates, joined by the separator.
    std::string key_prefix;
    std::string key_separator;

    /// The bytes of the fill value; empty if it is spelt in a way that is not supported.
    std::string fill;
};

/// Throws Corrupt if the array `name` has none, and Unsupported, naming the feature, for what cannot be read.
Metadata read_metadata(const Store& store, const std::string& name);

} // namespace shardscope::zarr
