#include "core/inspect/comparison.hpp"

#include "core/inspect/as_models.hpp"
#include "core/model/damage.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"
#include "core/run/planned_source.hpp"
#include "core/run/real_values.hpp"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace shardscope {
namespace {

bool may_give_codes(const Recipe& recipe, const Checkpoint& first)
{
    return !recipe.computing.quantize_block.empty() ||
           (!recipe.computing.dequantize && (!recipe.fallbacks.empty() || !dequantisable_weights(first).empty()));
}

SourcePtr with_real_values(const SourcePtr& saved, DType dtype, const Shape& block, std::string_view side,
                           std::vector<Notice>& notices)
{
    const RealValues real = real_values_of(saved, dtype, block);
    for (const auto& [level, message] : real.notices) {
        notices.push_back({level, say("In {}: {}", side, message)});
    }
    return real.source;
}

void note_stored_codes(const Checkpoint& a, const Checkpoint& b, DiffOptions& options)
{
    PatternList wanted(options.patterns);
    const auto count_in = [&](const Checkpoint& side) -> std::size_t {
        return std::ranges::count_if(dequantisable_weights(side), [&](std::size_t weight) {
            return options.patterns.empty() || wanted.last_match(side.leaves[weight].path);
        });
    };
    std::vector<std::string> counts;
    for (const auto& [side, count] : {std::pair("A", options.recipe ? 0 : count_in(a)), std::pair("B", count_in(b))}) {
        if (count > 0) {
            counts.push_back(count_of(count, "quantised weight") + " in " + side);
        }
    }
    if (!counts.empty()) {
        options.notices.push_back(stored_codes_note("Compared", say("{}", join(counts, " and "))));
    }
}

} // namespace

Diff compare_checkpoints(SourcePtr a, SourcePtr b, DiffOptions options, const DiffSides& sides, const WorkOptions& work)
{
    if (sides.dequantize) {
        Shape block = sides.block;
        // A recipe speaks of the saved leaves, scales and all, so it comes first.
        if (options.recipe && may_give_codes(*options.recipe, a->checkpoint())) {
            for (const auto& [level, message] : notices_of(a->checkpoint())) {
                if (level == Notice::Level::Warning) {
                    options.notices.push_back(
                        {level, say("In A: {}{}", message, message.text().ends_with('.') ? "" : ".")});
                }
            }
            if (const Shape& made = options.recipe->computing.quantize_block; !made.empty()) {
                block = made;
            }
            a = planned_source(prepare_plan(a, *options.recipe), work);
            options.recipe.reset();
        }
        if (!options.recipe) {
            a = with_real_values(a, *sides.dequantize, block, "A", options.notices);
        }
        b = with_real_values(b, *sides.dequantize, sides.block, "B", options.notices);
    } else if (!options.structure_only) {
        note_stored_codes(a->checkpoint(), b->checkpoint(), options);
    }
    if (sides.as_models) {
        std::tie(a, b) = as_models(a, b, sides.config, work);
    }
    return {std::move(a), std::move(b), options, work};
}

} // namespace shardscope
