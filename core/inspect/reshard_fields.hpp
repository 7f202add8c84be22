#pragma once

#include "core/plan/recipe.hpp"

namespace shardscope {

/// A recipe as a person types it, but for its marks and merge rules, which views set by other means.
struct ReshardFields {
    /// Empty to keep the saved mesh.
    std::string mesh;
    std::string preset;
    std::string cut;
    /// One option on each line, as `name value`. A line that starts with `PATTERN=` is a shard rule.
    std::string rules;

    bool operator==(const ReshardFields&) const = default;
};

ReshardFields reshard_fields(const Recipe& recipe);

/// The marks and merge rules of `recipe`, and the rest from `fields`. Throws Usage.
Recipe with_reshard_fields(const Recipe& recipe, const ReshardFields& fields);

/// A line for each option that ReshardFields::rules takes.
std::string rules_help();

/// `recipe` without its mesh and the rules that go with it.
Recipe with_saved_layout(Recipe recipe);

} // namespace shardscope
