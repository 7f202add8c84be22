#include "core/session/reshard_fields.hpp"

#include "core/model/address.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/run/addresses.hpp"
#include "core/view/wording.hpp"

#include <algorithm>

namespace shardscope {
namespace {

bool has_own_field(std::string_view name)
{
    return name == "step" || name == "mesh" || name == "ranks" || name == "cut" || name == "like" || name == "strict";
}

bool is_quoted(std::string_view value)
{
    return value.size() > 1 && value.front() == value.back() && (value.front() == '\'' || value.front() == '"');
}

void apply_line(Recipe& recipe, std::string_view line)
{
    const auto [name, value] = option_of_line(line);
    if (name == "merge") {
        fail(ErrorKind::Usage, "'merge' is not typed here; use {}", option_name("merge"));
    }
    apply_option(recipe, name, value);
}

} // namespace

OptionValue option_of_line(std::string_view line)
{
    const bool has_dashes = line.starts_with("--");
    line.remove_prefix(has_dashes ? 2 : 0);
    const std::size_t end = std::min(line.find_first_of(" \t="), line.size());
    if (!has_dashes && line.substr(end).starts_with('=')) {
        return {"shard", std::string(line)};
    }
    const std::string_view name = line.substr(0, end);
    std::string_view value = trim(line.substr(std::min(end + 1, line.size())));
    if (is_quoted(value)) {
        value = value.substr(1, value.size() - 2);
    }
    const bool is_flag = std::ranges::any_of(
        recipe_options(), [&](const RecipeOption& option) { return option.name == name && option.value_name.empty(); });
    return {std::string(name), std::string(is_flag && value.empty() ? "true" : value)};
}

std::string line_of_option(const OptionValue& option)
{
    const auto& [name, value] = option;
    return fmt::format("{0} {1}{2}{1}", name, is_quoted(value) || trim(value) != value ? "'" : "", value);
}

ReshardFields reshard_fields(const Recipe& recipe)
{
    ReshardFields fields{.like = without_secrets(recipe.like), .strict = recipe.strict};
    std::vector<std::string> lines;
    for (const auto& [name, value] : options_of(recipe)) {
        if (name == "mesh" || name == "ranks" || name == "cut") {
            (name == "cut" ? fields.cut : fields.mesh) = value;
        } else if (name == "preset" && fields.preset.empty()) {
            fields.preset = value;
        } else if (name != "merge" && !has_own_field(name)) {
            lines.push_back(line_of_option({name, value}));
        }
    }
    fields.rules = join(lines, "\n");
    return fields;
}

Recipe with_reshard_fields(const Recipe& recipe, const ReshardFields& fields)
{
    Recipe result{.like = fields.like,
                  .strict = fields.strict && !fields.like.empty(),
                  .merge = recipe.merge,
                  .step = recipe.step};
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
    if (!trim(fields.rename).empty()) {
        Recipe alone;
        apply_line(alone, "rename " + fields.rename);
        result.edits.push_back(alone.edits.front());
    }
    if (!result.marks.empty() && !changes_model(result)) {
        fail(ErrorKind::Usage, "'skip', 'keep' and 'only' are typed here only with a target, a further source or a "
                               "rename; tick or untick rows of the tree");
    }
    return with_credentials_aside(std::move(result));
}

Recipe with_placeholders(Recipe recipe, std::span<const std::string> paths)
{
    for (const std::string& path : paths) {
        recipe.marks.push_back({Mark::Action::Skip, Pattern::literal(path, true)});
    }
    return recipe;
}

std::string rules_help()
{
    std::vector<std::string> lines;
    for (const RecipeOption& option : recipe_options()) {
        if (option.name != "merge" && !has_own_field(option.name)) {
            // The help is that of the command line, and here an option is typed without its dashes.
            std::string help(option.help);
            for (std::size_t at = 0; (at = help.find(" --", at)) != std::string::npos;) {
                help.erase(at + 1, 2);
            }
            lines.push_back(fmt::format("{} {}\n    {}", option.name, option.value_name, help));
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
