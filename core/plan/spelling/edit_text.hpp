#pragma once

#include "core/model/message.hpp"
#include "core/plan/recipe.hpp"

namespace shardscope {

/// The option's name: "rename", "transpose", ...
std::string_view name_of(Edit::Kind kind);

/// The parts of an Edit's text.
struct EditTerms {
    /// A regular expression for a rename or a drop; a name for a split, concat, stack or unstack; a whole path for a
    /// copy or a tie; else a pattern.
    std::string subject;
    /// A rename's replacement, the names of the parts, or one name that holds `{}`.
    std::vector<std::string> names;
    /// Axes or sizes; -1 where a size is left open.
    Shape numbers;
    std::size_t dimension = 0;
    /// For a resize: to the wanted tree's shape.
    bool to_like = false;
};

/// Throws Usage, also for a bad regular expression.
EditTerms parse_edit(const Edit& edit);

/// The edit as the option that it was given with: "--rename 'a=b'".
Message mention_of(const Edit& edit);

} // namespace shardscope
