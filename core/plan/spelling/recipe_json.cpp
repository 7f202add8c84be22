#include "core/plan/spelling/recipe_json.hpp"

#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/recipe_options.hpp"

#include <nlohmann/json.hpp>

namespace shardscope {
namespace {

constexpr const char* recipe_tag = "shardscope-recipe";
constexpr int recipe_version = 1;

void apply_value(Recipe& recipe, const std::string& name, const Json& value)
{
    if (value.is_string()) {
        apply_option(recipe, name, value.get_ref<const std::string&>());
    } else if (value.is_number() || value.is_boolean()) {
        apply_option(recipe, name, value.dump());
    } else {
        fail(ErrorKind::Usage, "'{}' takes text, but has {:.60}", name, value.dump());
    }
}

void apply_rules(Recipe& recipe, const Json& rules)
{
    std::size_t number = 0;
    for (const Json& rule : json_array(rules)) {
        with_context(fmt::format("rule {}", ++number), [&] {
            if (!rule.is_object() || rule.size() != 1) {
                fail(ErrorKind::Usage, R"(expected one option, like {{"skip": "optimizer"}}, but found {:.60})",
                     rule.dump());
            }
            apply_value(recipe, rule.begin().key(), rule.front());
        });
    }
}

Recipe recipe_from(std::string_view text)
{
    const Json json = parse_json(text, JsonKeys::Unique);
    if (!json.is_object() || json.value("format", Json(recipe_tag)) != recipe_tag) {
        fail(ErrorKind::Usage, "it is not a recipe; write one with {}", option_name("save-recipe"));
    }
    if (const std::int64_t version = json_integer(json.value("version", Json(1))); version > recipe_version) {
        fail(ErrorKind::Unsupported,
             "it has recipe version {}, and this shardscope reads up to {}; install a newer one", version,
             recipe_version);
    }
    Recipe recipe;
    for (const auto& [key, member] : json.items()) {
        if (key == "rules") {
            apply_rules(recipe, member);
        } else if (key != "format" && key != "version" && key != "$schema") {
            const bool is_option = std::ranges::count(recipe_options(), key, &RecipeOption::name) > 0;
            constexpr auto keys = std::to_array<std::string_view>({"format", "version", "rules"});
            fail(ErrorKind::Usage, "a recipe has no key '{}'{}", key,
                 is_option ? fmt::format(R"(; put it in the list "rules", as {{"{}": …}})", key)
                           : did_you_mean(key, keys));
        }
    }
    return recipe;
}

} // namespace

std::string recipe_to_json(const Recipe& recipe)
{
    std::vector<std::string> rules;
    for (const auto& [name, value] : options_of(recipe)) {
        rules.push_back(fmt::format("\n    {{\"{}\": {}}}", name, Json(value).dump()));
    }
    return fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n  \"rules\": [{}{}]\n}}\n", recipe_tag,
                       recipe_version, join(rules, ","), rules.empty() ? "" : "\n  ");
}

Recipe recipe_from_json(std::string_view text)
{
    try {
        return recipe_from(text);
    } catch (const Error& error) {
        throw Error(error.kind() == ErrorKind::Corrupt ? ErrorKind::Usage : error.kind(), error.what());
    }
}

} // namespace shardscope
