#pragma once

#include "core/formats/writer.hpp"
#include "core/run/engine/leaf_walk.hpp"
#include "core/run/write/shares.hpp"

namespace shardscope {

/// What must be read of a target leaf to fill the boxes that `writer` owns: all of it at once if it owns them all.
std::vector<Region> own_regions(const Plan& plan, const CheckpointWriter& writer, std::size_t leaf);

/// The size of those regions, over all leaves.
std::uint64_t own_bytes(const Plan& plan, const CheckpointWriter& writer);

/// By target leaf, what casts and arithmetic have met, if anything.
using LeafSurprises = std::map<std::size_t, Surprises>;

/// One for each kind in each of them.
std::vector<Notice> surprise_warnings(const Checkpoint& target, const LeafSurprises& surprises);

/// Gives `writer` every byte of the boxes that it owns. `upload_bytes` is the memory of a distant store that
/// it writes to, and 0 for a local one. `owed` is as in WalkHints.
LeafSurprises copy_leaves(const Plan& plan, std::span<const Source* const> sources, CheckpointWriter& writer,
                          Workers& workers, std::uint64_t upload_bytes, OwedChecks* owed);

} // namespace shardscope
