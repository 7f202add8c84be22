#pragma once

#include "core/storage/staging.hpp"

/// Publishing on the local disk, by renaming. Each `destination` is resolved.
namespace shardscope {

/// Store::check_publishing
void check_local_publishing(const std::filesystem::path& destination, bool is_folder);

/// Store::stage. Creates the destination's parent folders.
std::unique_ptr<Staging> stage_locally(const std::filesystem::path& destination, unsigned threads);

} // namespace shardscope
