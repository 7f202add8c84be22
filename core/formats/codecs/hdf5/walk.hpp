#pragma once

#include "core/formats/codecs/hdf5/input.hpp"
#include "core/formats/codecs/hdf5/listing.hpp"

namespace shardscope::hdf5 {

inline constexpr std::size_t max_group_depth = 256;
/// An object counts once for each path that reaches it, towards both limits.
inline constexpr std::size_t max_paths = 500'000;
inline constexpr std::uint64_t max_listing_bytes = std::uint64_t{384} << 20U;

/// Lists each dataset under every path that reaches it without a cycle. Only for the child process.
Listing list_file(const Input& file);

} // namespace shardscope::hdf5
