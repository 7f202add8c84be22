#pragma once

#include "core/formats/chunks/stored_source.hpp"
#include "core/storage/location.hpp"

namespace shardscope::tensorflow {

/// Strings are read when a bundle is opened. Past either total they stay in the file, as opaque leaves.
inline constexpr std::uint64_t max_string_bytes = std::uint64_t{64} << 20U;
inline constexpr std::uint64_t max_strings = 2'000'000;

/// Fills `builder` from the bundle whose index is `index`. Each data file counts as a rank.
void read_bundle(const Location& index, SourceBuilder& builder);

} // namespace shardscope::tensorflow
