#include "core/plan/recipe_options.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

constexpr auto action_names = std::to_array<std::string_view>({"skip", "keep", "only"});

/// The two sides of PATTERN=SETTING. A pattern spells its own `=` as %3D.
std::pair<std::string, std::string_view> split_rule(std::string_view text, std::string_view example)
{
    const auto at = text.find('=');
    if (at == std::string_view::npos) {
        fail(ErrorKind::Usage, "'{}' has no '='; write it like {}", text, example);
    }
    return {std::string(text.substr(0, at)), trim(text.substr(at + 1))};
}

template <Mark::Action Action>
void add_mark(Recipe& recipe, std::string_view pattern)
{
    recipe.marks.push_back({Action, std::string(pattern)});
}

void set_ranks(Recipe& recipe, std::string_view text)
{
    if (parse_integer(text).value_or(0) < 1) {
        fail(ErrorKind::Usage, "'{}' is not a number of ranks; give a whole number from 1", text);
    }
    recipe.mesh = Mesh::parse(text);
}

void add_shard_rule(Recipe& recipe, std::string_view text)
{
    constexpr std::string_view example = "'*.weight=tp,-'";
    const auto [pattern, entries] = split_rule(text, example);
    ShardRule rule{pattern};
    for (const std::string_view entry : split(entries, ',')) {
        auto& axes = rule.axes.emplace_back();
        for (const std::string_view axis : trim(entry) == "-" ? std::vector<std::string_view>{} : split(entry, '+')) {
            if (axes.emplace_back(trim(axis)).empty()) {
                fail(ErrorKind::Usage, "'{}' lacks an axis name; write '-' for an uncut dimension, like {}", text,
                     example);
            }
        }
    }
    recipe.shard_rules.push_back(std::move(rule));
}

std::string text_of(const ShardRule& rule)
{
    std::vector<std::string> entries;
    entries.reserve(rule.axes.size());
    for (const auto& axes : rule.axes) {
        entries.push_back(axes.empty() ? "-" : join(axes, "+"));
    }
    return fmt::format("{}={}", rule.pattern, entries.empty() ? "-" : join(entries, ","));
}

void set_cut(Recipe& recipe, std::string_view text)
{
    recipe.cut = cut_rule_named(trim(text));
    if (!recipe.cut) {
        fail(ErrorKind::Usage, "'{}' is not a cutting rule; use ceiling, balanced or exact", text);
    }
}

void set_format(Recipe& recipe, std::string_view text)
{
    if (trim(text) != "hdf5") {
        fail(ErrorKind::Usage, "'{}' is not a format that can be written; use hdf5", text);
    }
    recipe.format = trim(text);
}

constexpr auto options = std::to_array<RecipeOption>({
    {"merge", "RULE", merge_help, true,
     [](Recipe& recipe, std::string_view text) { recipe.merge.push_back(parse_merge_rule(text)); }},
    {"skip", "PATTERN", "Make the matching leaves Placeholders", true, add_mark<Mark::Action::Skip>},
    {"keep", "PATTERN", "Take an earlier mark back", true, add_mark<Mark::Action::Keep>},
    {"only", "PATTERN", "Make everything that no --only names a Placeholder", true, add_mark<Mark::Action::Only>},
    {"ranks", "N", "Cut for N ranks: the mesh ranks=N", false, set_ranks},
    {"mesh", "AXIS=N,...", "Cut for this mesh, such as dp=4,tp=2", false,
     [](Recipe& recipe, std::string_view text) { recipe.mesh = Mesh::parse(text); }},
    {"shard", "PATTERN=AXES", "For each dimension a mesh axis, a+b nested, or - uncut", true, add_shard_rule},
    {"cut", "RULE", "How uneven sizes are cut: ceiling (the default), balanced or exact", false, set_cut},
    {"to", "FORMAT", "The output format: hdf5 (the default)", false, set_format},
});

} // namespace

std::span<const RecipeOption> recipe_options()
{
    return options;
}

void apply_option(Recipe& recipe, std::string_view name, std::string_view value)
{
    const auto* const option = std::ranges::find(options, name, &RecipeOption::name);
    if (option == options.end()) {
        std::array<std::string_view, options.size()> names;
        std::ranges::transform(options, names.begin(), &RecipeOption::name);
        fail(ErrorKind::Usage, "there is no recipe option '{}'{}", name, did_you_mean(name, names));
    }
    with_context(fmt::format("--{}", name), [&] {
        if (!is_utf8(value)) {
            fail(ErrorKind::Usage, "'{}' is not UTF-8", value);
        }
        option->apply(recipe, value);
    });
}

std::vector<OptionValue> options_of(const Recipe& recipe)
{
    std::vector<OptionValue> values;
    values.reserve(recipe.merge.size());
    for (const MergeRule& rule : recipe.merge) {
        values.push_back({"merge", text_of(rule)});
    }
    if (recipe.mesh) {
        const bool is_count = recipe.mesh->axes().size() == 1 && recipe.mesh->find("ranks");
        values.push_back(is_count ? OptionValue{"ranks", std::to_string(recipe.mesh->ranks())}
                                  : OptionValue{"mesh", recipe.mesh->to_string()});
    }
    for (const Mark& mark : recipe.marks) {
        values.push_back({std::string(action_names[static_cast<std::size_t>(mark.action)]), mark.pattern});
    }
    for (const ShardRule& rule : recipe.shard_rules) {
        values.push_back({"shard", text_of(rule)});
    }
    if (recipe.cut) {
        values.push_back({"cut", std::string(name_of(*recipe.cut))});
    }
    if (!recipe.format.empty()) {
        values.push_back({"to", recipe.format});
    }
    return values;
}

std::string command_line(const Recipe& recipe, std::string_view source, std::string_view destination)
{
    const auto file_word = [](std::string_view file) {
        return shell_quote(fmt::format("{}{}", file.starts_with('-') ? "./" : "", file));
    };
    std::string line = fmt::format("shardscope {} {} {}", recipe.mesh ? "reshard" : "restore", file_word(source),
                                   file_word(destination));
    for (const auto& [name, value] : options_of(recipe)) {
        line += " --" + name;
        if (!std::ranges::find(options, name, &RecipeOption::name)->value_name.empty()) {
            line += (value.starts_with('-') ? "=" : " ") + shell_quote(value);
        }
    }
    return line;
}

} // namespace shardscope
