#pragma once

#include "core/formats/writer.hpp"
#include "core/run/engine/leaf_walk.hpp"
#include "core/run/write/shares.hpp"

namespace shardscope {

/// What must be read of a target leaf to fill the boxes that `writer` owns: all of it at once if it owns them all.
std::vector<Region> own_regions(const Plan& plan, const CheckpointWriter& writer, std::size_t leaf);

/// The size of those regions, over all leaves.
std::uint64_t own_bytes(const Plan& plan, const CheckpointWriter& writer);

/// By target leaf, the number of values that overflowed in a cast, if any did.
using Overflows = std::map<std::size_t, std::uint64_t>;

/// One for each of them.
std::vector<Notice> overflow_warnings(const Checkpoint& target, const Overflows& overflows);

/// Gives `writer` every byte of the boxes that it owns.
Overflows copy_leaves(const Plan& plan, std::span<const Source* const> sources, CheckpointWriter& writer,
                      Workers& workers);

} // namespace shardscope
