#pragma once

#include "core/view/tree/selection.hpp"

namespace shardscope {

/// A recipe as a view holds it: the ticks of the tree, and all the rest.
struct Choices {
    /// As Selection::skipped.
    std::vector<bool> skipped;
    /// Its marks come after those of the tree, and may name paths that the saved tree lacks.
    Recipe settings;

    bool operator==(const Choices&) const = default;
};

/// For a changed model, marks become ticks only if the tree spells them the same way, since another spelling could
/// name other paths of the target. Otherwise all do, and one that matches nothing throws Usage.
Choices choices_of(const Outline& outline, Recipe recipe);

/// `settings`, with `first` before its own marks.
Recipe with_marks_first(Recipe settings, const std::vector<Mark>& first);

} // namespace shardscope
