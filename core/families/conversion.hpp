#pragma once

#include "core/model/checkpoint.hpp"
#include "core/model/json.hpp"
#include "core/plan/recipe.hpp"

#include <nlohmann/json.hpp>

#include <vector>

namespace shardscope::families {

struct Conversion {
    Recipe recipe;
    /// What was recognised, and what will be done.
    std::vector<Notice> notices;
    /// Model::numbers
    Json numbers;
};

/// `recipe` with the ordinary rules that its layouts, its layers and its config stand for. They come after its own,
/// which have made `tree` of `source`. Throws Conflict for a model that cannot be converted rightly, and Usage for what
/// must be given.
Conversion convert(Recipe recipe, const Checkpoint& tree, const Checkpoint& source);

} // namespace shardscope::families
