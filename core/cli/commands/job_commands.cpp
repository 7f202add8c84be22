#include "core/cli/commands/plan_steps.hpp"
#include "core/cli/commands/report_file.hpp"
#include "core/cli/launch/launch.hpp"
#include "core/cli/output/progress_bar.hpp"
#include "core/families/expansion.hpp"
#include "core/inspect/salvage.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/recipe_file.hpp"
#include "core/run/write/destination.hpp"

#include <algorithm>

namespace shardscope::cli {
namespace {

/// The recipe file, if there is one, and then the recipe options in the order given.
Recipe recipe_of(const Arguments& arguments)
{
    if (arguments.has("ranks") && arguments.has("mesh")) {
        fail(ErrorKind::Usage, "choose one of --ranks and --mesh");
    }
    const auto file = arguments.value("recipe");
    Recipe recipe = file ? load_recipe(*file) : Recipe{};
    for (const auto& [name, value] : arguments.options) {
        if (std::ranges::count(recipe_options(), name, &RecipeOption::name) > 0) {
            apply_option(recipe, name, value);
        }
    }
    return recipe;
}

int plan_and_run(const Invocation& call, const Recipe& recipe)
{
    if (call.arguments.has(report_option.name) && !call.arguments.has("dry-run")) {
        fail(ErrorKind::Usage, "--report describes a plan, so it needs --dry-run");
    }
    const Folding folding = folding_of(call.arguments);
    if (folding.depth && !call.arguments.has("dry-run")) {
        fail(ErrorKind::Usage, "--depth limits the listing of a plan, so it needs --dry-run");
    }
    const std::string& destination = call.arguments.operands[1];
    const bool overwrite = job_options(call.arguments).overwrite;
    const SourcePtr source = open_source(call, recipe);
    std::vector<Notice> notices = notices_of(source->checkpoint());
    // A conversion wants only the model of a step, and joins Meta's files by itself.
    std::erase_if(notices, [&](const Notice& notice) {
        const auto advises = [remedies = notice.message.remedies()](const char* option) {
            return std::ranges::count(remedies, option, &Remedy::option) > 0;
        };
        return !recipe.to_layout.empty() && notice.level == Notice::Level::Note &&
               (advises("step") || advises("merge"));
    });
    report_notices(call.console, notices, folding);
    const auto revise = [&](Plan plan, const std::vector<SourcePtr>& sources) {
        // A rehearsal makes files. A job that starts at once does it itself, when interrupts no longer end the process.
        const bool rehearses = call.arguments.has("dry-run") || call.arguments.has("skip-damaged");
        (rehearses ? examine_destination : require_replaceable)(plan, destination, overwrite);
        for (const char* option : {"save-recipe", "save-plan", "report"}) {
            if (const auto file = call.arguments.value(option)) {
                with_context(option_name(option), [&] { check_side_file(*file, plan, destination); });
            }
        }
        if (call.arguments.has("skip-damaged")) {
            ProgressBar bar(call.console);
            plan = skipping_damage(std::move(plan), sources, bar.watching(work_options(call.arguments)));
        }
        return plan;
    };
    const PreparedPlan prepared = prepare_plan(source, recipe, {.destination = destination, .revise = revise});
    if (const auto file = call.arguments.value("save-recipe"); file && is_first_process()) {
        save_recipe(prepared.plan().recipe, *file);
    }
    if (const auto file = call.arguments.value("save-plan"); file && is_first_process()) {
        save_plan(prepared.plan(), destination, *file);
    }
    return carry_out(call, prepared, destination, call.arguments.has("dry-run") ? Extent::DryRun : Extent::Run);
}

int run_restore(const Invocation& call)
{
    const Recipe recipe = recipe_of(call.arguments);
    if (recipe.mesh && recipe.package.empty()) {
        fail(ErrorKind::Usage, "restore keeps the saved mesh; to move to {}, use 'shardscope reshard'",
             describe(*recipe.mesh));
    }
    return plan_and_run(call, recipe);
}

int run_reshard(const Invocation& call)
{
    const Recipe recipe = recipe_of(call.arguments);
    if (!recipe.mesh) {
        fail(ErrorKind::Usage, "reshard needs a new mesh: give --ranks N, or --mesh as in --mesh dp=4,tp=2");
    }
    return plan_and_run(call, recipe);
}

int run_convert(const Invocation& call)
{
    Recipe recipe = recipe_of(call.arguments);
    // A recipe that a conversion has saved holds its rules already.
    if (recipe.to_layout.empty() && recipe.package.empty()) {
        recipe.to_layout = families::layout_names().front();
    }
    return plan_and_run(call, recipe);
}

std::vector<Operand> job_operands()
{
    return {{"SRC", "The checkpoint to read; it is never changed"},
            {"DST", "The checkpoint to create, here or in a bucket"}};
}

std::vector<Option> job_option_list()
{
    std::vector<Option> options;
    for (const RecipeOption& option : recipe_options()) {
        options.push_back({option.name, option.value_name, option.help, option.repeatable});
    }
    options.insert(
        options.end(),
        {{"recipe", "FILE", "Start from this recipe; other options are applied after it"},
         {"save-recipe", "FILE", "Save the choices as a recipe, also in a dry run"},
         {"save-plan", "FILE", "Save the plan, for check and run; with --dry-run, do no more"},
         {"dry-run", "", "Show the plan for each leaf, and write no checkpoint"},
         all_option,
         depth_option,
         {"skip-damaged", "", "Read the source first, and make each damaged leaf a Placeholder"},
         {report_option.name, report_option.value_name, "With --dry-run, also write the plan as one HTML page"},
         verify_option,
         rank_memory_option,
         overwrite_option,
         memory_option,
         threads_option});
    return options;
}

} // namespace

Command convert_command()
{
    return {
        .name = "convert",
        .summary = "Write the model in a checkpoint so that transformers, or another framework, loads it",
        .operands = {{"SRC", "A model, a training step or a run; it is never changed"},
                     {"DST", "The folder to create, here or in a bucket"}},
        .options = job_option_list(),
        .examples = {{"From the newest step of a run to Hugging Face", "convert run model --dtype bf16"},
                     {"From a trainer that records no config", "convert step-900 model --config base/config.json"},
                     {"To Megatron", "convert model megatron-run --as megatron"},
                     {"Merge a LoRA adapter", "convert base merged --adapter lora"},
                     {"Drop layers, and number the rest anew", "convert model shorter --layers 0-25,27"}},
        .run = run_convert,
        .common_options = "as dtype config adapter dry-run overwrite",
    };
}

Command restore_command()
{
    return {
        .name = "restore",
        .summary = "Copy the wanted parts of a checkpoint, leaving Placeholders for the rest",
        .operands = job_operands(),
        .options = job_option_list(),
        .examples = {{"Keep the weights and never read the optimizer", "restore step-900 weights --skip optimizer"},
                     {"Preview dropping all layers but one",
                      "restore step-900 small --skip '*layers' --keep '*layers.0' --dry-run"},
                     {"Repeat a selection saved from the window", "restore step-900 part --recipe part.json"}},
        .run = run_restore,
        .common_options = "skip keep only to dtype dry-run overwrite",
    };
}

Command reshard_command()
{
    return {
        .name = "reshard",
        .summary = "Write a checkpoint again for another number of ranks, or another mesh",
        .operands = job_operands(),
        .options = job_option_list(),
        .examples = {{"Move to 3 ranks", "reshard step-900 on-3 --ranks 3"},
                     {"Grow one axis of the saved mesh", "reshard step-900 wider --mesh dp=4,tp=2"},
                     {"Cut rows over dp, and the columns of the MLPs over tp too",
                      "reshard step-900 cut --mesh dp=2,tp=4 --shard '*=dp' --shard '*mlp*weight=dp,tp' --dry-run"}},
        .run = run_reshard,
        .common_options = "ranks mesh preset step to dry-run verify overwrite",
    };
}

} // namespace shardscope::cli
