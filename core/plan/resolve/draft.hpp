#pragma once

#include "core/model/pattern.hpp"
#include "core/plan/plan.hpp"
#include "core/plan/resolve/derivation.hpp"
#include "core/plan/resolve/fusion.hpp"

namespace shardscope {

/// One path on its way through the planner's stages.
struct Draft {
    /// The leaf as it will be written.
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
    /// Whether it is unused only because the wanted tree lacks its path, so that a rename could bring it in.
    bool is_unwanted = false;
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
    /// Whether a cast rule, rather than the wanted tree, gave it its dtype.
    bool has_cast_rule = false;
    /// Set if its layout is not for the rules to choose.
    bool has_fixed_layout = false;
    /// The fused parts that were saved with it, which outlast its layout.
    Fusion fusion;
    /// Whether arithmetic has given it other values than those in the files.
    bool is_computed = false;
    /// Set if its dtype is not for casts to change.
    bool has_fixed_dtype = false;
    /// Whether a resize has discarded some of its elements.
    bool is_cut_short = false;
    /// Whether its conflict is only that its 4-bit floats are wanted in their other form.
    bool needs_repacking = false;
    /// Its name in the state dict of the pickled module that it was saved in, if the recipe asks for that.
    std::optional<std::string> state_dict_path;

    /// `derivation`, or else the saved leaf as one. The draft must have an origin and a type.
    [[nodiscard]] DerivationPtr derived() const;

    /// Whether the result has a leaf for it.
    [[nodiscard]] bool is_written(const Mesh& mesh) const
    {
        return verdict != Verdict::Unused && verdict != Verdict::Consumed && !is_omitted &&
               leaf.rank.value_or(0) < mesh.ranks();
    }

    /// Drops the leaf's data and any problem, but keeps its type and its layout.
    void make_placeholder();

    void leave_unused(std::string why);

    /// Calls `visit` with each path, other than its present one, by which a pattern finds it.
    template <typename Visit>
    void for_each_former_name(const Visit& visit) const
    {
        if (saved != nullptr && saved->path != leaf.path) {
            visit(saved->path);
        }
        if (state_dict_path) {
            visit(*state_dict_path);
        }
        for (const std::string& name : other_names) {
            visit(name);
        }
    }

    /// The last of the patterns that matches its path, saved or new.
    std::optional<std::size_t> last_match(PatternList& patterns) const;

    /// Makes a leaf that would be loaded a conflict. Any other is left alone, so only its first conflict is reported.
    void conflict(const Message& message, Problem::Kind kind = Problem::Kind::Conflict);
};

/// The remedy that leaves out `path` with all below it or, if `whole_only`, alone.
Message skip_remedy(std::string_view path, bool whole_only = false);

/// "the value 3", "a tensor float32[2, 3]"
std::string content_of(const Leaf& leaf);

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
