#pragma once

#include "core/run/job.hpp"

namespace shardscope {

/// "1.9 GiB/s · 3 s left" while bytes move, else the phase. `seconds` are those of the phase.
std::string describe(const Progress& progress, double seconds);

/// "Wrote 4.4 GiB in 2.3 s (1.9 GiB/s)"
std::string describe(const JobResult& result);

std::vector<Notice> notices_of(const JobResult& result);

} // namespace shardscope
