#pragma once

#include "core/run/job.hpp"

namespace shardscope {

inline constexpr std::int64_t demo_hash_size = 10'000;

/// Writes a small recommender's state on 4 ranks: an id table, trained on skewed ids, with its embedding and momentum.
JobResult write_id_table_demo(const std::string& destination, const JobOptions& options = {});

} // namespace shardscope
