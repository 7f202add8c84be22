#pragma once

#include "core/plan/checker.hpp"
#include "core/run/team.hpp"
#include "core/storage/location.hpp"

namespace shardscope {

/// run_job_together, for a plan that has been checked against these very sources already. With no team, it runs alone.
JobResult run_checked_job(Team* team, const Plan& plan, const CheckReport& check, const std::vector<SourcePtr>& sources,
                          const Location& destination, const JobOptions& options, std::span<const int> owners = {});

} // namespace shardscope
