#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/output/json_writer.hpp"
#include "core/cli/output/plan_report.hpp"
#include "core/demo/demo.hpp"
#include "core/demo/id_table_demo.hpp"
#include "core/model/text.hpp"

namespace shardscope::cli {
namespace {

int run_demo(const Invocation& call)
{
    const std::string& destination = call.arguments.operands.front();
    const JobResult result = run_watched(call.console, job_options(call.arguments), [&](const JobOptions& options) {
        return (call.arguments.has("id-table") ? write_id_table_demo : write_demo)(destination, options);
    });
    if (call.wants_json()) {
        JsonWriter json(call.out);
        json.begin_object().key("destination").string(destination);
        json.key("bytes_written").integer(result.bytes.written).key("seconds").real(result.seconds).end();
    } else {
        print_result(call.out, result, destination, {.all = true});
        call.out.line("Look at it with: shardscope ls " + shell_quote(destination));
    }
    return exit_fine;
}

} // namespace

Command demo_command()
{
    return {
        .name = "demo",
        .summary = "Write a small transformer training state on a 2×2 mesh, to try things on",
        .operands = {{"DIR", "The checkpoint folder to create"}},
        .options = {{"id-table", "",
                     "Write a recommender with an id table instead, whose resharding takes --id-hash-size 10000"},
                    overwrite_option},
        .examples = {{"Make a checkpoint to play with", "demo step-900"}},
        .run = run_demo,
    };
}

} // namespace shardscope::cli
