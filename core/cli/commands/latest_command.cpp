#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/output/json_writer.hpp"
#include "core/cli/output/progress_bar.hpp"
#include "core/inspect/sound_step.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

namespace shardscope::cli {
namespace {

SoundStep search(const Invocation& call)
{
    const HealthChecks checks{.finite = call.arguments.has("finite"), .metadata_only = call.arguments.has("quick")};
    if (checks.finite && checks.metadata_only) {
        fail(ErrorKind::Usage, "choose one of --quick, which reads no values, and --finite, which reads them all");
    }
    const std::string& run = call.arguments.operands.front();
    if (run.empty()) {
        fail(ErrorKind::Usage, "the path of the run is empty");
    }
    const WorkOptions options = work_options(call.arguments);
    ProgressBar bar(call.console);
    return first_sound_step(step_candidates(run, call.arguments.value("prefix").value_or("")), checks,
                            bar.watching(options));
}

void print_step_json(Output& out, const SoundStep& found)
{
    JsonWriter json(out);
    json.begin_object().key("ok").boolean(found.path.has_value()).key("path");
    if (found.path) {
        json.string(found.path->text());
    } else {
        json.literal("null");
    }
    json.key("caveats").strings(found.caveats).key("passed_over").begin_array();
    for (const StepCandidate& step : found.passed_over) {
        json.begin_object().key("path").string(step.path.text()).key("reason").string(step.objection.text());
        if (const Cause cause = step.objection.facts().cause; cause != Cause::None) {
            json.key("cause").string(name_of(cause));
        }
        json.end();
    }
    json.end().end();
}

int run_latest(const Invocation& call)
{
    const SoundStep found = search(call);
    for (const StepCandidate& step : found.passed_over) {
        report(call.console, printable(fmt::format("passed over {}: {}", step.path.text(), step.objection)));
    }
    if (call.wants_json()) {
        print_step_json(call.out, found);
    } else if (found.path) {
        const std::string path = found.path->text();
        if (printable(path) != path) {
            fail(ErrorKind::Usage,
                 "the path {} is not plain text, so it cannot be printed as it is; rename it, or use --json", path);
        }
        call.out.line(path);
        for (const std::string& caveat : found.caveats) {
            report(call.console, "note: " + caveat);
        }
    }
    if (!found.path) {
        report(call.console, printable(fmt::format("{} has no sound step", call.arguments.operands.front())));
    }
    return found.path ? exit_fine : exit_finding;
}

} // namespace

Command latest_command()
{
    return {
        .name = "latest",
        .summary = "Print the path of the newest sound step of a run",
        .operands = {{"RUN", "A folder of steps, or one checkpoint"}},
        .options = {{"quick", "", "Check only that every part is there and long enough; read no values"},
                    {"finite", "", "Also pass over a step that holds NaN or infinity"},
                    {"prefix", "TEXT", "Of several series of steps, take the one whose names start with this"},
                    memory_option,
                    threads_option},
        .examples = {{"Find where to resume after a crash", "latest runs/7b"},
                     {"Go back to before the loss blew up", "latest runs/7b --finite"}},
        .run = run_latest,
    };
}

} // namespace shardscope::cli
