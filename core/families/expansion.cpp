#include "core/families/expansion.hpp"

#include "core/families/built_in.hpp"
#include "core/families/conversion.hpp"
#include "core/families/model.hpp"
#include "core/families/presets.hpp"
#include "core/families/settings.hpp"
#include "core/model/step_contents.hpp"
#include "core/plan/resolve/resolve.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace shardscope::families {

namespace {

Recipe without_model_options(Recipe recipe)
{
    recipe.to_layout = recipe.from_layout = recipe.config = recipe.layers = "";
    return recipe;
}

/// The leaves under the names and in the shapes that `recipe` gives them. Nothing if they are the first source's.
std::optional<Checkpoint> tree_after(const Recipe& recipe, std::span<const Checkpoint* const> sources)
{
    if (sources.size() == 1 && recipe.marks.empty() && recipe.edits.empty() && !recipe.root && !recipe.state_dict) {
        return std::nullopt;
    }
    Recipe naming = without_model_options(recipe);
    naming.presets.clear();
    naming.shard_rules.clear();
    naming.fused_rules.clear();
    naming.place_rules.clear();
    naming.casts.clear();
    naming.max_shard_bytes.reset();
    naming.format = recipe.format == same_format ? recipe.format : "";
    const Checkpoint& first = *sources.front();
    Checkpoint tree{.format = first.format, .location = first.location, .mesh = first.mesh};
    tree.step = recipe.root ? nullptr : first.step;
    for (Draft& draft : resolve(sources, naming).drafts) {
        if (draft.verdict != Verdict::Unused && draft.verdict != Verdict::Consumed) {
            tree.leaves.push_back(std::move(draft.leaf));
        }
    }
    return tree;
}

/// The numbers that the source or the recipe records, without looking at any tensor.
Json recorded_numbers(const Recipe& recipe, const Checkpoint& source)
{
    if (const ConfigFile config = find_config(source, recipe.config); config.json.is_object()) {
        return numbers_of(config.json, family_of(config.json));
    }
    const auto settings = read_settings(source, layout_named("meta"));
    return settings ? numbers_of(settings->recorded, nullptr) : Json::object();
}

} // namespace

std::vector<std::string_view> layout_names()
{
    std::vector<std::string_view> names{hugging_face};
    std::ranges::transform(layout_files(), std::back_inserter(names), &BuiltInFile::name);
    std::sort(names.begin() + 1, names.end());
    return names;
}

bool converts(const Recipe& recipe)
{
    return !recipe.to_layout.empty() || !recipe.from_layout.empty() || !recipe.layers.empty() || !recipe.config.empty();
}

bool needs_llama_join(const Recipe& recipe, const Checkpoint& source)
{
    return !recipe.to_layout.empty() && recipe.merge.empty() &&
           std::ranges::any_of(source.leaves,
                               [](const Leaf& leaf) { return leaf.rank && leaf.path == "tok_embeddings.weight"; });
}

Expansion expand(Recipe recipe, std::span<const Checkpoint* const> sources)
{
    const Checkpoint& source = *sources.front();
    Expansion expansion;
    std::optional<Json> numbers;
    const bool has_preset = std::ranges::any_of(recipe.presets, is_model_preset);
    // With a preset, a config may be there only to count the heads.
    if (!recipe.to_layout.empty() || !recipe.from_layout.empty() || !recipe.layers.empty() ||
        (!recipe.config.empty() && !has_preset)) {
        const auto tree = tree_after(recipe, sources);
        Conversion conversion = convert(std::move(recipe), tree ? *tree : source, source);
        recipe = std::move(conversion.recipe);
        expansion.notices = std::move(conversion.notices);
        numbers = std::move(conversion.numbers);
    }
    expansion.recipe = without_model_options(recipe);
    if (has_preset) {
        const auto tree = tree_after(recipe, sources);
        fit_presets(expansion, tree ? *tree : source,
                    numbers ? *numbers : recorded_numbers(recipe, recipe.like.empty() ? source : *sources.back()));
    }
    return expansion;
}

} // namespace shardscope::families
