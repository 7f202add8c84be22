#pragma once

#include "core/run/job.hpp"

namespace shardscope {

/// Writes a small synthetic transformer training state (weights, Adam moments, step) on the mesh dp=2,tp=2.
JobResult write_demo(const std::string& destination, const JobOptions& options = {});

} // namespace shardscope
