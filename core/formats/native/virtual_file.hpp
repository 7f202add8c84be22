#pragma once

#include "core/formats/kit/stored_shards.hpp"
#include "core/formats/native/manifest.hpp"

#include <functional>

namespace shardscope::native {

/// HDF5 keeps every source of a virtual dataset open, and silently reads the fill value for one that it cannot open.
inline constexpr int max_ranks_with_virtual_file = 128;

/// Writes checkpoint.h5: each tensor whole, at its path, as a virtual dataset over the rank files.
void write_virtual_file(const Location& file, const Checkpoint& checkpoint,
                        std::span<const std::shared_ptr<const StoredShards>> shards, const FileList& files,
                        const std::function<void()>& poll);

} // namespace shardscope::native
