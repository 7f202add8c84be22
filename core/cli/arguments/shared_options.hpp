#pragma once

#include "core/cli/arguments/command.hpp"
#include "core/cli/output/folding.hpp"
#include "core/formats/source.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/run/job.hpp"

#include <initializer_list>
#include <span>

/// Operands and options that several commands take, and what they stand for.
namespace shardscope::cli {

inline constexpr std::string_view checkpoint_help = "A checkpoint's file, folder or address";

inline constexpr Option merge_option{"merge", "RULE", merge_help, true};
inline constexpr Option step_option{"step", "", step_help};
inline constexpr Option dequantize_option{"dequantize", "DTYPE", dequantize_help};
inline constexpr Option memory_option{"memory", "SIZE", "Memory for data in flight; 128MiB by default"};
inline constexpr Option threads_option{"threads", "N", "Threads that move data; by default one for each core"};
inline constexpr Option overwrite_option{"overwrite", "",
                                         "Replace a checkpoint at the destination, once the new one is whole"};
inline constexpr Option all_option{"all", "",
                                   "List every leaf and every message, instead of folding those that repeat"};
inline constexpr Option depth_option{"depth", "N", "List only N levels of the tree, with totals of what lies below"};

/// From `--all` and `--depth`. Throws Usage if `--depth` comes with `--json`, or with one of `leaf_by_leaf`.
Folding folding_of(const Arguments& arguments, std::initializer_list<std::string_view> leaf_by_leaf = {});

/// Opens the checkpoint that the first operand names, as `--merge` and `--step` say.
SourcePtr open_source(const Invocation& call);

/// The same, joined as `recipe` says.
SourcePtr open_source(const Invocation& call, const Recipe& recipe);
SourcePtr open_source(const std::string& path, const Recipe& recipe);

/// A recipe of the options that say how a checkpoint is opened: `--merge` and `--step`.
Recipe merge_recipe(const Arguments& arguments);

/// What `--dequantize` asks for. Throws Usage.
Computing dequantising_of(const Arguments& arguments);

/// Reports a checkpoint's notices on standard error, for a command whose result has no place for them.
void report_notes(const Invocation& call, const Checkpoint& checkpoint, const Folding& folding = {.all = true});
void report_notices(const Console& console, std::span<const Notice> notices, const Folding& folding);

/// Reports the first few groups of like problems and a count of the rest or, with Folding::all, every problem.
void report_grouped(const Console& console, std::span<const Message> problems, const Folding& folding);

/// From `--memory` and `--threads`. Throws Usage.
WorkOptions work_options(const Arguments& arguments);

/// From those and `--overwrite`.
JobOptions job_options(const Arguments& arguments);

/// Runs `job` under a progress bar, with interrupts turned into its cancelling.
JobResult run_watched(const Console& console, JobOptions options,
                      const std::function<JobResult(const JobOptions&)>& job);

} // namespace shardscope::cli
