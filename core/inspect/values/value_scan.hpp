#pragma once

#include "core/formats/source.hpp"
#include "core/run/progress.hpp"

namespace shardscope {

/// Up to this many elements are read exactly in about the time that a sample would take.
inline constexpr std::int64_t most_unsampled_elements = std::int64_t{1} << 23U;

/// Hands every element of `box` to `consume` once, slab by slab, from several threads and in fixed memory.
/// Checksums over whole chunks are completed only if `box` is the whole tensor.
void scan_box(const Source& source, std::size_t leaf, const Box& box, const WorkOptions& options,
              const std::function<void(const Box& slab, std::span<const std::byte> bytes)>& consume);

} // namespace shardscope
