#include "core/cli/commands/plan_steps.hpp"

#include "core/cli/commands/report_file.hpp"
#include "core/cli/launch/launch.hpp"
#include "core/cli/output/plan_report.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/run/plan_file.hpp"

#include <algorithm>

namespace shardscope::cli {
namespace {

/// Returns the exit status that the problems call for.
int report_problems(const Console& console, const std::vector<Problem>& problems, const Folding& folding)
{
    std::vector<Message> messages(problems.size());
    std::ranges::transform(problems, messages.begin(), [](const Problem& problem) { return details_of(problem); });
    report_grouped(console, messages, folding);
    return std::ranges::count(problems, Problem::Kind::Damage, &Problem::kind) > 0 ? exit_error : exit_finding;
}

CheckLimits limits_of(const Arguments& arguments, const std::string& destination, Extent extent)
{
    CheckLimits limits;
    if (const auto size = arguments.value(rank_memory_option.name)) {
        limits.rank_memory_bytes = with_context("--rank-memory", [&] { return parse_size_bytes(*size); });
    }
    // A job that runs finds a full disk for itself, as a failed write.
    if (extent != Extent::Run) {
        limits.free_disk_bytes = free_disk_bytes(destination);
    }
    return limits;
}

} // namespace

int carry_out(const Invocation& call, PreparedPlan prepared, const std::string& destination, Extent extent)
{
    const Folding folding = folding_of(call.arguments);
    JobOptions options = job_options(call.arguments);
    options.verify = call.arguments.has(verify_option.name);
    prepared.set_limits(limits_of(call.arguments, destination, extent));
    if (extent != Extent::Run) {
        prepared.account_for_files(destination, options.overwrite);
    }
    const CheckReport& check = prepared.check();
    for (const Checkpoint* further : std::span(prepared.checkpoints()).subspan(1)) {
        report_notes(call, *further, folding);
    }

    if (is_first_process()) {
        check_report_file(call, prepared.sources());
        write_report(call, [&](const Browser& browser) {
            const Outline outline(*prepared.checkpoints().front());
            PlanPreview preview = preview_plan(outline, prepared, Face::CommandLine);
            preview.verify = options.verify;
            preview.set_destination(destination, options.overwrite);
            return browser.plan_report(outline, preview, destination);
        });
    }

    if (!call.wants_json()) {
        if (extent == Extent::DryRun) {
            print_plan_entries(call.out, prepared, folding);
            call.out << "\n";
        }
        if (extent != Extent::Run || check.passed()) {
            print_plan_summary(call.out, prepared, destination, folding);
        }
        if (extent != Extent::Run) {
            print_check(call.out, prepared);
        }
        call.out.flush();
    }

    std::optional<JobResult> result;
    if (extent == Extent::Run && check.passed()) {
        result = run_watched(call.console, options, [&](const JobOptions& watched) {
            return run_job_as_launched(prepared, destination, watched);
        });
    }

    if (call.wants_json()) {
        print_plan_json(call.out, prepared, result, destination);
    } else if (result) {
        print_result(call.out, *result, destination, folding);
    } else if (extent == Extent::DryRun) {
        call.out.line(fmt::format("Dry run: {} was not written", destination));
    }
    call.out.flush();
    if (check.passed()) {
        return exit_fine;
    }
    const int status = report_problems(call.console, check.problems, folding);
    // A job that cannot run prints no summary, but a note with a remedy may be what mends it.
    for (const Notice& notice : extent == Extent::Run ? notices_of(prepared.plan()) : std::vector<Notice>{}) {
        if (notice.level == Notice::Level::Note && !notice.message.remedies().empty()) {
            report(call.console, "note: " + notice.message.text());
        }
    }
    for (const Suggestion& suggestion : prepared.suggestions()) {
        report(call.console, "suggestion: " + describe(suggestion));
    }
    return status;
}

} // namespace shardscope::cli
