#pragma once

#include "core/plan/recipe.hpp"
#include "core/plan/spelling/recipe_options.hpp"

#include <span>

namespace shardscope {

/// A recipe as a person types it, but for its merge rules and the marks of the tree, which views set by other means.
struct ReshardFields {
    /// Empty to keep the saved mesh.
    std::string mesh;
    std::string preset;
    std::string cut;
    /// One option on each line, as `name value`. A line that starts with `PATTERN=` is a shard rule.
    std::string rules;
    std::string like;
    /// Counts only with `like`.
    bool strict = false;
    /// A rename on trial, after the first source's other edits. reshard_fields puts every rename into `rules`.
    std::string rename;

    bool operator==(const ReshardFields&) const = default;
};

/// Reads a line of ReshardFields::rules, without judging it. Takes dashes and quotes too, so that a part of a command
/// line can be pasted.
OptionValue option_of_line(std::string_view line);
std::string line_of_option(const OptionValue& option);

ReshardFields reshard_fields(const Recipe& recipe);

/// The merge rules of `recipe`, and the rest from `fields`. Throws Usage.
Recipe with_reshard_fields(const Recipe& recipe, const ReshardFields& fields);

/// `recipe` with a mark that makes a Placeholder of exactly each of `paths`.
Recipe with_placeholders(Recipe recipe, std::span<const std::string> paths);

/// A line for each option that ReshardFields::rules takes.
std::string rules_help();

/// `recipe` without its mesh and the rules that go with it.
Recipe with_saved_layout(Recipe recipe);

} // namespace shardscope
