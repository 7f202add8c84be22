#include "core/inspect/reshard_fields.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/recipe_options.hpp"

#include <algorithm>

namespace shardscope {
namespace {

bool is_set_elsewhere(std::string_view name)
{
    return name == "skip" || name == "keep" || name == "only" || name == "merge";
}

bool has_own_field(std::string_view name)
{
    return name == "mesh" || name == "ranks" || name == "cut";
}

/// Takes dashes and quotes too, so that a part of a command line can be pasted.
void apply_line(Recipe& recipe, std::string_view line)
{
    const bool has_dashes = line.starts_with("--");
    line.remove_prefix(has_dashes ? 2 : 0);
    const std::size_t end = std::min(line.find_first_of(" \t="), line.size());
    if (!has_dashes && line.substr(end).starts_with('=')) {
        apply_option(recipe, "shard", line);
        return;
    }
    const std::string_view name = line.substr(0, end);
    if (is_set_elsewhere(name)) {
        fail(ErrorKind::Usage, "'{}' is not typed here; {}", name,
             name == "merge" ? "use Join ranks" : "tick or untick rows of the tree");
    }
    std::string_view value = trim(line.substr(std::min(end + 1, line.size())));
    if (value.size() > 1 && value.front() == value.back() && (value.front() == '\'' || value.front() == '"')) {
        value = value.substr(1, value.size() - 2);
    }
    const bool is_flag = std::ranges::any_of(
        recipe_options(), [&](const RecipeOption& option) { return option.name == name && option.value_name.empty(); });
    apply_option(recipe, name, is_flag && value.empty() ? "true" : value);
}

} // namespace

ReshardFields reshard_fields(const Recipe& recipe)
{
    ReshardFields fields;
    std::vector<std::string> lines;
    for (const auto& [name, value] : options_of(recipe)) {
        if (has_own_field(name)) {
            (name == "cut" ? fields.cut : fields.mesh) = value;
        } else if (name == "preset" && fields.preset.empty()) {
            fields.preset = value;
        } else if (!is_set_elsewhere(name)) {
            lines.push_back(fmt::format("{} {}", name, value));
        }
    }
    fields.rules = join(lines, "\n");
    return fields;
}

Recipe with_reshard_fields(const Recipe& recipe, const ReshardFields& fields)
{
    Recipe result{.marks = recipe.marks, .merge = recipe.merge};
    if (!trim(fields.mesh).empty()) {
        result.mesh = Mesh::parse(trim(fields.mesh));
    }
    if (!fields.preset.empty()) {
        apply_option(result, "preset", fields.preset);
    }
    if (!fields.cut.empty()) {
        apply_option(result, "cut", fields.cut);
    }
    for (const std::string_view line : split(fields.rules, '\n')) {
        if (!trim(line).empty()) {
            apply_line(result, trim(line));
        }
    }
    return result;
}

std::string rules_help()
{
    std::vector<std::string> lines;
    for (const RecipeOption& option : recipe_options()) {
        if (!is_set_elsewhere(option.name) && !has_own_field(option.name)) {
            lines.push_back(fmt::format("{} {}\n    {}", option.name, option.value_name, option.help));
        }
    }
    return join(lines, "\n");
}

Recipe with_saved_layout(Recipe recipe)
{
    if (recipe.mesh) {
        recipe.mesh.reset();
        recipe.shard_rules.clear();
        recipe.cut.reset();
        recipe.presets.clear();
        recipe.place_rules.clear();
        recipe.per_rank_rules.clear();
        // With merge rules they say how the saved pieces are joined, which holds for any layout.
        if (recipe.merge.empty()) {
            recipe.fused_rules.clear();
        }
    }
    return recipe;
}

} // namespace shardscope
