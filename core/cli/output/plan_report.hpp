#pragma once

#include "core/cli/output/folding.hpp"
#include "core/cli/output/output.hpp"
#include "core/run/prepared_plan.hpp"

/// Plans and the results of jobs, as text and as JSON.
namespace shardscope::cli {

/// One row for each entry, or fold of alike ones: its verdict, and how its layout changes and why.
void print_plan_entries(Output& out, const PreparedPlan& prepared, const Folding& folding);

/// The meshes, the totals, the plan's own notices and those on the files beside the weights.
void print_plan_summary(Output& out, const PreparedPlan& prepared, const Location& destination, const Folding& folding);

/// The load of the ranks, the disk and the verdict.
void print_check(Output& out, const PreparedPlan& prepared);

void print_result(Output& out, const JobResult& result, std::string_view destination, const Folding& folding);

/// `result` is absent if the job did not run.
void print_plan_json(Output& out, const PreparedPlan& prepared, const std::optional<JobResult>& result,
                     std::string_view destination);

} // namespace shardscope::cli
