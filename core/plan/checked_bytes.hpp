#pragma once

#include "core/plan/plan.hpp"

#include <span>

namespace shardscope {

/// Adds to the plan's reads the rest of each saved shard of which it takes a part, where one checksum covers the shard.
void count_checked_bytes(Plan& plan, std::span<const Checkpoint* const> sources);

} // namespace shardscope
