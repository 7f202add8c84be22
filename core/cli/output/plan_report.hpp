#pragma once

#include "core/cli/output/output.hpp"
#include "core/plan/checker.hpp"
#include "core/plan/suggestions.hpp"
#include "core/run/job.hpp"

/// Plans and the results of jobs, as text and as JSON. `sources` are those of Plan::sources, in order.
namespace shardscope::cli {

/// One row for each entry: its verdict, and how its layout changes and why.
void print_plan_entries(Output& out, const Plan& plan, const std::vector<SourcePtr>& sources);

/// The meshes, the totals and the warnings.
void print_plan_summary(Output& out, const Plan& plan, const std::vector<SourcePtr>& sources);

/// The load of the ranks, the disk and the verdict.
void print_check(Output& out, const Plan& plan, const std::vector<SourcePtr>& sources, const CheckReport& check);

void print_result(Output& out, const JobResult& result, std::string_view destination);

/// `result` is absent if the job did not run.
void print_plan_json(Output& out, const Plan& plan, const std::vector<SourcePtr>& sources, const CheckReport& check,
                     const std::vector<Suggestion>& suggestions, const std::optional<JobResult>& result,
                     std::string_view destination);

} // namespace shardscope::cli
