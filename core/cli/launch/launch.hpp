#pragma once

#include "core/cli/cli.hpp"
#include "core/run/prepared_plan.hpp"

/// Jobs under `mpirun` or `srun`, which start the same command line several times.
namespace shardscope::cli {

/// run(), as one of a team if a launcher started several of us and the command writes a checkpoint.
int run_launched(const std::vector<std::string>& words, const Console& console);

/// False on all but process 0 of a team. Only that one writes small files such as a saved plan.
bool is_first_process();

/// Runs the plan, with the team if there is one. At most once in a process that has a team.
JobResult run_job_as_launched(const PreparedPlan& prepared, const Location& destination, const JobOptions& options);

} // namespace shardscope::cli
