#pragma once

#include "core/model/pattern.hpp"
#include "core/plan/plan.hpp"
#include "core/plan/resolve/derivation.hpp"

namespace shardscope {

/// The reason of a saved leaf that is unused because the wanted tree lacks it.
inline constexpr const char* unwanted_reason = "not in the wanted tree";

/// One path on its way through the planner's stages.
struct Draft {
    /// As it will be written.
    Leaf leaf;
    /// The saved leaf that it stands for, or the first of several. Null if only the wanted tree has it.
    const Leaf* saved = nullptr;
    std::optional<LeafRef> origin;
    Verdict verdict = Verdict::Load;
    std::vector<LeafRef> equal_copies;
    std::string reason;
    std::optional<Problem> problem;
    /// For a Placeholder that the output format has no place for.
    bool is_omitted = false;
    /// The path that it has in a format with no tree.
    std::optional<std::string> flat_path;

    /// Null while it is the saved leaf as it is.
    DerivationPtr derivation;
    /// The paths of the further saved leaves that it is made of.
    std::vector<std::string> other_names;
    /// What has been done to it, in a few words each.
    std::vector<std::string> changes;
    /// The last edit that set its path.
    const Edit* named_by = nullptr;
    /// Whether it may be cut or padded to the wanted tree's shape.
    bool may_resize = false;
    /// Set if its layout is not for the rules to choose.
    bool has_fixed_layout = false;

    /// For a draft with an origin and a type.
    [[nodiscard]] DerivationPtr derived() const;

    /// Whether the result has a leaf for it.
    [[nodiscard]] bool is_written(const Mesh& mesh) const
    {
        return verdict != Verdict::Unused && !is_omitted && leaf.rank.value_or(0) < mesh.ranks();
    }

    /// Keeps the type and the layout.
    void make_placeholder();

    void leave_unused(std::string why);

    /// The last of the patterns that matches its path, saved or new.
    std::optional<std::size_t> last_match(PatternList& patterns) const;

    /// The first conflict of a leaf that would be loaded stands; a Placeholder has none.
    void conflict(std::string message, Problem::Kind kind = Problem::Kind::Conflict);
};

/// The patterns of any kind of rule.
template <typename Rule>
std::vector<std::string> patterns_of(const std::vector<Rule>& rules)
{
    std::vector<std::string> patterns;
    patterns.reserve(rules.size());
    for (const Rule& rule : rules) {
        patterns.push_back(rule.pattern);
    }
    return patterns;
}

} // namespace shardscope
