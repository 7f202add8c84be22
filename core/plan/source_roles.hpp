#pragma once

#include "core/plan/recipe.hpp"

#include <span>

namespace shardscope {

/// A view of a list in the order of Plan::sources (of checkpoints, open sources or locations), by what each is for.
template <typename Item>
struct SourceRoles {
    /// Those that data is read from: the first source, and then the recipe's fallbacks.
    std::span<Item> saved;
    /// The recipe's `like`, or null.
    Item* wanted = nullptr;

    /// The one whose mesh and layouts the result takes where the recipe asks for no others.
    [[nodiscard]] Item& basis() const { return wanted != nullptr ? *wanted : saved.front(); }
};

/// How many sources a plan for `recipe` has.
inline std::size_t source_count(const Recipe& recipe)
{
    return 1 + recipe.fallbacks.size() + (recipe.like.empty() ? 0 : 1);
}

/// `sources` is not empty, and must outlive the result.
template <typename List>
auto roles_of(List& sources, const Recipe& recipe)
{
    const std::span all(sources);
    using Roles = SourceRoles<typename decltype(all)::element_type>;
    return recipe.like.empty() ? Roles{all} : Roles{all.first(all.size() - 1), &all.back()};
}

} // namespace shardscope
