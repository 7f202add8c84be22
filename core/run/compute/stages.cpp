#include "core/run/compute/stages.hpp"

#include "core/families/config.hpp"
#include "core/families/expansion.hpp"
#include "core/families/package.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/resolve/resolve.hpp"
#include "core/run/compute/averaging.hpp"
#include "core/run/compute/base_names.hpp"
#include "core/run/compute/computed_source.hpp"
#include "core/run/compute/dequantising.hpp"
#include "core/run/compute/final_names.hpp"
#include "core/run/compute/merging.hpp"
#include "core/run/compute/quantising.hpp"
#include "core/run/compute/rounding.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace shardscope::compute {

struct EarlyStages {
    Table table;
    Tree tree;
    /// That of the first source, where a stage needs it.
    Json config;
    /// The first adapter that does not have the saved names, and those after it.
    std::vector<Adapter> waiting;
};

namespace {

/// The stages that see the names of the result.
void run_late_stages(EarlyStages& state, const Recipe& recipe)
{
    const Shape& block = recipe.computing.quantize_block;
    const bool renames = naming_rules(recipe) != Recipe();
    if (!recipe.fallbacks.empty() ? (renames || !block.empty()) : (renames && !recipe.like.empty())) {
        fail(ErrorKind::Usage,
             "{} acts here on the tensors of the result, so it cannot go with {}; do it in a job of its own",
             option_name(block.empty() ? "adapter" : "quantize"),
             option_name(recipe.fallbacks.empty() ? "like" : "fallback"));
    }
    if (renames) {
        take_final_names(state.table, state.tree, recipe);
    }
    if (state.config.empty() && !recipe.package.empty()) {
        if (Json given = families::Package::parse(recipe.package).config; given.is_object()) {
            state.config = std::move(given);
        }
    }
    for (const Adapter& adapter : state.waiting) {
        merge_adapter(state.table, state.tree, adapter, state.config);
    }
    if (!block.empty()) {
        quantise(state.table, state.tree, block, state.config);
    }
}

} // namespace

std::shared_ptr<const EarlyStages> start_computing(const SourcePtr& first, const Computing& computing,
                                                   const OpenOptions& options)
{
    require_sound_average(computing);
    const auto state = std::make_shared<EarlyStages>();
    auto& [table, tree, config, waiting] = *state;
    tree = table.add_input(first);
    table.record.asked = computing;
    if (computing.dequantize) {
        const std::size_t count = dequantise(table, tree, *computing.dequantize, computing.saved_block);
        const Json scheme = count > 0 ? Json() : setting_of(config_beside(tree.frame), families::quantisation_key);
        if (count > 0) {
            table.notify(say("dequantising {} to {}", count_of(count, "weight"), name_of(*computing.dequantize)));
            table.change_config(families::quantisation_key, nullptr);
        } else if (scheme.is_object()) {
            table.record.conflicts.push_back(say(Cause::Unsupported,
                                                 "the config of {} says that it is quantised by {:.60}, but it has no "
                                                 "weight that we can dequantise; use the library that made it",
                                                 file_name(tree.frame.location),
                                                 scheme.value("quant_method", Json()).dump()));
        } else {
            table.notify(say("{} has no quantised weight", file_name(tree.frame.location)));
        }
    }
    average(table, tree, computing, options);
    if (!computing.adapters.empty() || !computing.quantize_block.empty()) {
        config = config_beside(tree.frame);
    }
    for (const std::string& location : computing.adapters) {
        Adapter adapter = open_adapter(table, location);
        if (waiting.empty() && fits_names(adapter, tree)) {
            merge_adapter(table, tree, adapter, config);
        } else {
            waiting.push_back(std::move(adapter));
        }
    }
    return state;
}

SourcePtr finish_computing(const EarlyStages& early, const Recipe& recipe, std::span<const SourcePtr> further)
{
    EarlyStages state = early;
    const Computing& computing = recipe.computing;
    const bool has_late_stages = !early.waiting.empty() || !computing.quantize_block.empty();
    if (families::converts(recipe)) {
        if (!early.waiting.empty() && !recipe.layers.empty()) {
            fail(ErrorKind::Usage,
                 "{} does not have the names of {}, so it is merged into the result, whose layers {} numbers anew; do "
                 "that in a job of its own",
                 file_name(early.waiting.front().location), file_name(early.tree.frame.location),
                 option_name("layers"));
        }
        state.table.record.is_complete = false;
        return source_of(std::move(state.table), std::move(state.tree));
    }
    if (has_late_stages) {
        run_late_stages(state, recipe);
    }
    const bool rounds = computing.last_steps || !computing.averaged.empty() || !computing.adapters.empty();
    if (rounds && (!recipe.casts.empty() || !recipe.like.empty())) {
        const SourcePtr uncast = source_of(state.table, state.tree);
        std::vector<const Checkpoint*> sources{&uncast->checkpoint()};
        std::ranges::transform(further, std::back_inserter(sources),
                               [](const SourcePtr& source) { return &source->checkpoint(); });
        round_as_cast(state.table, state.tree, resolve(sources, recipe).drafts);
    }
    return source_of(std::move(state.table), std::move(state.tree));
}

} // namespace shardscope::compute
