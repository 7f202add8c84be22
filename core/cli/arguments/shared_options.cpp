#include "core/cli/arguments/shared_options.hpp"

#include "core/cli/output/progress_bar.hpp"
#include "core/formats/open.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/run/plan_sources.hpp"

namespace shardscope::cli {
namespace {

constexpr int max_threads = 1024;
constexpr std::uint64_t min_memory_bytes = std::uint64_t{1} << 20U;

} // namespace

Recipe merge_recipe(const Arguments& arguments)
{
    Recipe recipe{.step = arguments.has(step_option.name)};
    for (const auto& [name, value] : arguments.options) {
        if (name == merge_option.name) {
            apply_option(recipe, name, value);
        }
    }
    return recipe;
}

Computing dequantising_of(const Arguments& arguments)
{
    Recipe recipe;
    if (const auto text = arguments.value(dequantize_option.name)) {
        apply_option(recipe, dequantize_option.name, *text);
    }
    return recipe.computing;
}

SourcePtr open_source(const Invocation& call)
{
    return open_source(call, merge_recipe(call.arguments));
}

SourcePtr open_source(const Invocation& call, const Recipe& recipe)
{
    return open_source(call.arguments.operands.front(), recipe);
}

SourcePtr open_source(const std::string& path, const Recipe& recipe)
{
    if (path.empty()) {
        fail(ErrorKind::Usage, "the path of the checkpoint is empty");
    }
    return open_checkpoint(path, open_options_of(recipe));
}

void report_notes(const Invocation& call, const Checkpoint& checkpoint)
{
    for (const auto& [level, message] : notices_of(checkpoint)) {
        report(call.console, fmt::format("{}: {}", name_of(level), message));
    }
}

WorkOptions work_options(const Arguments& arguments)
{
    WorkOptions options;
    if (const auto text = arguments.value("memory")) {
        options.memory_bytes = with_context("--memory", [&] { return parse_size_bytes(*text); });
        if (options.memory_bytes < min_memory_bytes) {
            fail(ErrorKind::Usage, "--memory {} is less than the least, 1MiB; give a unit, as in 128MiB", *text);
        }
    }
    options.threads = arguments.integer("threads", 0, max_threads).value_or(0);
    return options;
}

JobOptions job_options(const Arguments& arguments)
{
    return {.work = work_options(arguments), .overwrite = arguments.has("overwrite")};
}

JobResult run_watched(const Console& console, JobOptions options,
                      const std::function<JobResult(const JobOptions&)>& job)
{
    ProgressBar bar(console);
    options.work = bar.watching(std::move(options.work));
    if (console.catch_interrupts) {
        options.work.stop = console.catch_interrupts();
    }
    return job(options);
}

} // namespace shardscope::cli
