#include "core/cli/leaf_json.hpp"
#include "core/cli/progress_bar.hpp"
#include "core/cli/shared_options.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/run/scan.hpp"

namespace shardscope::cli {
namespace {

struct Outcome {
    /// Null if damage kept the checkpoint from opening.
    SourcePtr source;
    VerifyReport report;
};

Outcome verify(const Invocation& call)
{
    const WorkOptions options = work_options(call.arguments);
    SourcePtr source;
    try {
        source = open_source(call);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::Corrupt) {
            throw;
        }
        return {nullptr, {.findings = {{std::nullopt, error.what()}}}};
    }
    report_notes(call, source->checkpoint());
    ProgressBar bar(call.console);
    return {source, verify_checkpoint(*source, bar.watching(options))};
}

void print_json(Output& out, const Outcome& outcome)
{
    const VerifyReport& report = outcome.report;
    JsonWriter json(out);
    json.begin_object().key("ok").boolean(report.findings.empty());
    json.key("opened").boolean(outcome.source != nullptr);
    if (outcome.source) {
        const Checkpoint& checkpoint = outcome.source->checkpoint();
        json.key("format").string(checkpoint.format).key("checksums").boolean(checkpoint.has_checksums);
    }
    json.key("leaves_read").integer(report.leaves_read).key("bytes_read").integer(report.bytes_read);
    json.key("findings").begin_array();
    for (const Finding& finding : report.findings) {
        json.begin_object();
        if (finding.leaf) {
            write_leaf_name(json, outcome.source->checkpoint().leaves[*finding.leaf]);
        }
        json.key("message").string(finding.message).end();
    }
    json.end().end();
}

void print_text(Output& out, const Outcome& outcome)
{
    const VerifyReport& report = outcome.report;
    for (const Finding& finding : report.findings) {
        out.line(finding.message);
    }
    if (!outcome.source) {
        out.line("Damaged: the checkpoint cannot be opened.");
        return;
    }
    const Checkpoint& checkpoint = outcome.source->checkpoint();
    const std::string amount =
        fmt::format("{} from {}", format_bytes(report.bytes_read), count_of(report.leaves_read, "leaf", "leaves"));
    if (!report.findings.empty()) {
        out.line(fmt::format("Damaged: {} in {}.", count_of(report.findings.size(), "fault"), checkpoint.location));
    } else if (checkpoint.has_checksums) {
        out.line(fmt::format("Intact: read {} of {}, and every checksum matches.", amount, checkpoint.location));
    } else {
        out.line(fmt::format("Readable: read {} of {}.", amount, checkpoint.location));
    }
    if (!checkpoint.has_checksums) {
        out.line(fmt::format("This {} checkpoint has no checksums, so a changed value would go unnoticed.",
                             checkpoint.format));
    }
}

int run_verify(const Invocation& call)
{
    const Outcome outcome = verify(call);
    (call.wants_json() ? print_json : print_text)(call.out, outcome);
    return outcome.report.findings.empty() ? exit_fine : exit_finding;
}

} // namespace

Command verify_command()
{
    return {
        .name = "verify",
        .summary = "Read all of a checkpoint and check its checksums",
        .operands = {{"CKPT", checkpoint_help}},
        .options = {merge_option, memory_option, threads_option},
        .examples = {{"Check a copy before relying on it", "verify step-900"},
                     {"List the damaged leaves", "verify step-900 --json | jq -r '.findings[].path'"}},
        .run = run_verify,
    };
}

} // namespace shardscope::cli
