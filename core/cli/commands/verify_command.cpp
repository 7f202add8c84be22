#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/output/leaf_json.hpp"
#include "core/cli/output/progress_bar.hpp"
#include "core/inspect/health.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

namespace shardscope::cli {
namespace {

struct Outcome {
    /// Null if damage kept the checkpoint from opening.
    SourcePtr source;
    Health health;
};

Outcome verify(const Invocation& call)
{
    const WorkOptions options = work_options(call.arguments);
    SourcePtr source;
    try {
        Recipe opening = merge_recipe(call.arguments);
        opening.step = opening.step || opening.merge.empty(); // Merge rules name the paths of the model alone.
        source = open_source(call, opening);
    } catch (const Error& error) {
        const std::string& path = call.arguments.operands.front();
        const bool lacks_a_part = error.kind() == ErrorKind::NotFound && (is_file(path) || is_folder(path));
        if (!is_fault_of_data(error) || (error.kind() != ErrorKind::Corrupt && !lacks_a_part)) {
            throw;
        }
        const std::string file = file_at_fault(error.message());
        return {nullptr,
                {.report = {.findings = {{std::nullopt, error.what(), file, error.message()}}},
                 .faults = {{file, error.what(), {}, error.message().facts().cause}}}};
    }
    report_notes(call, source->checkpoint());
    ProgressBar bar(call.console);
    return {source, check_health(*source, bar.watching(options), {.finite = call.arguments.has("finite")})};
}

void write_findings(JsonWriter& json, const Outcome& outcome)
{
    json.key("findings").begin_array();
    for (const Finding& finding : outcome.health.report.findings) {
        json.begin_object().key("kind").string("damage");
        if (finding.leaf) {
            write_leaf_name(json, outcome.source->checkpoint().leaves[*finding.leaf]);
        }
        if (!finding.file.empty()) {
            json.key("file").string(finding.file);
        }
        json.key("cause").string(name_of(finding.reason.facts().cause)).key("message").string(finding.message).end();
    }
    for (const NonFinite& found : outcome.health.non_finite) {
        const Checkpoint& checkpoint = outcome.source->checkpoint();
        json.begin_object().key("kind").string("not-finite").key("path").string(checkpoint.leaves[found.leaf].path);
        if (found.rank) {
            json.key("rank").integer(*found.rank);
        }
        json.key("nans").integer(found.nans).key("infinities").integer(found.infinities);
        json.key("first").integers(found.first).key("message").string(describe(checkpoint, found)).end();
    }
    json.end();
}

void print_outcome_json(Output& out, const Outcome& outcome)
{
    const Health& health = outcome.health;
    JsonWriter json(out);
    json.begin_object().key("ok").boolean(health.is_sound());
    json.key("opened").boolean(outcome.source != nullptr);
    if (outcome.source) {
        const Checkpoint& checkpoint = outcome.source->checkpoint();
        json.key("location").string(checkpoint.location);
        json.key("format").string(checkpoint.format).key("checksums").boolean(checkpoint.has_checksums);
        json.key("leaves_unchecked").integer(health.report.leaves_unchecked);
        json.key("caveat").string(checksum_caveat(checkpoint));
    }
    json.key("leaves_read").integer(health.report.leaves_read).key("bytes_read").integer(health.report.bytes_read);
    json.key("faults").begin_array();
    for (const Fault& fault : health.faults) {
        json.begin_object();
        if (!fault.file.empty()) {
            json.key("file").string(fault.file);
        }
        json.key("cause").string(name_of(fault.cause));
        json.key("leaves").integer(fault.leaves.size()).key("message").string(fault.sentence).end();
    }
    json.end();
    write_findings(json, outcome);
    json.end();
}

void print_outcome_text(Output& out, const Outcome& outcome)
{
    if (!outcome.source) {
        out.line(outcome.health.faults.front().sentence);
        out.line("Damaged: the checkpoint cannot be opened.");
        return;
    }
    for (const std::string& line : health_lines(outcome.source->checkpoint(), outcome.health)) {
        out.line(line);
    }
}

int run_verify(const Invocation& call)
{
    const Outcome outcome = verify(call);
    (call.wants_json() ? print_outcome_json : print_outcome_text)(call.out, outcome);
    if (outcome.health.is_only_unsupported()) {
        return exit_error;
    }
    return outcome.health.is_sound() ? exit_fine : exit_finding;
}

} // namespace

Command verify_command()
{
    return {
        .name = "verify",
        .summary = "Read all of a checkpoint and check its checksums",
        .operands = {{"CKPT", checkpoint_help}},
        .options = {{"finite", "", "Also look for NaN and infinity"},
                    merge_option,
                    step_option,
                    memory_option,
                    threads_option},
        .examples = {{"Check a copy before relying on it", "verify step-900"},
                     {"See whether training blew up, and on which rank", "verify step-900 --finite"},
                     {"List the damaged leaves", "verify step-900 --json | jq -r '.findings[].path'"}},
        .run = run_verify,
    };
}

} // namespace shardscope::cli
