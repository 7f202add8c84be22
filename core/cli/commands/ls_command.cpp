#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/commands/listing.hpp"
#include "core/cli/commands/report_file.hpp"
#include "core/cli/commands/sha256.hpp"
#include "core/cli/output/progress_bar.hpp"
#include "core/model/pattern.hpp"

namespace shardscope::cli {
namespace {

int run_ls(const Invocation& call)
{
    const Arguments& arguments = call.arguments;
    const Folding folding = folding_of(arguments, {"flat", "shards", "sha256"});
    const SourcePtr source = open_source(call);
    check_report_file(call, {source});
    const std::vector patterns(arguments.operands.begin() + 1, arguments.operands.end());
    Listing listing{.checkpoint = source->checkpoint(),
                    .leaves = select_leaves(source->checkpoint(), patterns),
                    .with_shards = arguments.has("shards"),
                    .flat = arguments.has("flat"),
                    .patterns = patterns,
                    .folding = folding};
    // Before any output, so that damage never leaves half a listing.
    if (arguments.has("sha256")) {
        ProgressBar bar(call.console);
        listing.sha256 = sha256_of_leaves(*source, listing.leaves, [&](const Progress& now) { bar.show(now); });
    }
    write_report(call, [&](const Browser& browser) { return browser.listing_report(listing); });
    (call.wants_json() ? print_listing_json : print_listing_text)(call.out, listing);
    return exit_fine;
}

} // namespace

Command ls_command()
{
    return {
        .name = "ls",
        .summary = "Show the tree of a checkpoint, with dtypes, shapes, sizes and layouts",
        .operands = {{"CKPT", checkpoint_help},
                     {"PATTERN", "Only the leaves at or below this path; * is any run of characters", true}},
        .options = {all_option,
                    depth_option,
                    {"flat", "", "Show whole paths in the saved order, instead of a tree"},
                    {"shards", "", "Show the box that each rank holds"},
                    {"sha256", "", "Read each tensor and show the SHA-256 of what 'cat --raw' gives"},
                    merge_option,
                    step_option,
                    report_option},
        .examples = {{"See what is inside", "ls step-900"},
                     {"See only where the bytes are", "ls step-900 --depth 2"},
                     {"See who holds what of one layer", "ls step-900 '*layers.0' --shards"},
                     {"Join one file for each rank", "ls llama-2-13b --merge llama"},
                     {"Fingerprint every tensor", "ls model.safetensors --sha256 --json"}},
        .run = run_ls,
    };
}

} // namespace shardscope::cli
