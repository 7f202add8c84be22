#include "core/cli/arguments/shared_options.hpp"

#include "core/cli/output/like_messages.hpp"
#include "core/cli/output/progress_bar.hpp"
#include "core/formats/open.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/run/plan_sources.hpp"

#include <limits>
#include <vector>

namespace shardscope::cli {
namespace {

constexpr int max_threads = 1024;
constexpr std::uint64_t min_memory_bytes = std::uint64_t{1} << 20U;
constexpr std::size_t most_groups_reported = 20;

} // namespace

Folding folding_of(const Arguments& arguments, std::initializer_list<std::string_view> leaf_by_leaf)
{
    Folding folding{.all = arguments.has(all_option.name)};
    if (const auto depth = arguments.integer(depth_option.name, 1, std::numeric_limits<int>::max())) {
        folding.depth = static_cast<std::size_t>(*depth);
        std::vector<std::string_view> rivals(leaf_by_leaf);
        rivals.emplace_back("json");
        for (const std::string_view rival : rivals) {
            if (arguments.has(rival)) {
                fail(ErrorKind::Usage, "--{} lists leaves one by one, so it does not go with --depth", rival);
            }
        }
    }
    return folding;
}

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

void report_notes(const Invocation& call, const Checkpoint& checkpoint, const Folding& folding)
{
    report_notices(call.console, notices_of(checkpoint), folding);
}

void report_notices(const Console& console, std::span<const Notice> notices, const Folding& folding)
{
    for (const LikeNotices& like : group_notices(notices, folding)) {
        report(console, fmt::format("{}: {}", name_of(like.notice.level), like.notice.message));
    }
}

void report_grouped(const Console& console, std::span<const Message> problems, const Folding& folding)
{
    std::vector<Notice> notices;
    notices.reserve(problems.size());
    for (const Message& problem : problems) {
        notices.push_back({Notice::Level::Conflict, problem});
    }
    std::vector<LikeNotices> groups = group_notices(notices, folding);
    if (!folding.all && groups.size() > most_groups_reported) {
        groups.resize(most_groups_reported);
    }
    std::size_t left = problems.size();
    for (const LikeNotices& like : groups) {
        report(console, like.notice.message.text());
        left -= like.count;
    }
    if (left > 0) {
        report(console, fmt::format("and {}; --all or --json lists them all", count_of(left, "more problem")));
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
