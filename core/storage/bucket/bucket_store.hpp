#pragma once

#include "core/storage/remote/service.hpp"
#include "core/storage/store.hpp"

namespace shardscope::remote {

/// A store that can be written to. A bucket cannot rename, so a job writes its files in their places, under a Claim,
/// and last the one that makes them a checkpoint. No file but that one is ever replaced.
std::shared_ptr<const Store> bucket_store(std::shared_ptr<const Bucket> bucket);

} // namespace shardscope::remote
