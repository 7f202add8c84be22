#pragma once

#include "core/formats/source.hpp"
#include "core/run/progress.hpp"

namespace shardscope::cli {

/// By position in the checkpoint, the SHA-256 in hex of the C-order bytes of each of `leaves` that has data; the
/// others are empty. Throws Corrupt if any of `leaves` is damaged.
std::vector<std::string> sha256_of_leaves(const Source& source, const std::vector<std::size_t>& leaves,
                                          const std::function<void(const Progress&)>& on_progress);

} // namespace shardscope::cli
