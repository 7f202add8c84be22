#pragma once

#include "core/model/checkpoint.hpp"
#include "core/model/pattern.hpp"
#include "core/plan/recipe.hpp"

#include <set>

namespace shardscope {

struct Draft;

/// Says, leaf by leaf, what a recipe's marks make a Placeholder.
class Marker {
public:
    explicit Marker(const std::vector<Mark>& marks);

    bool is_marked(std::string_view path);
    /// Notes the paths that the first source's drafts have before any edit.
    void remember_names(const std::vector<Draft>& drafts);
    /// By any of its names, except that a mark for a saved path does not catch what an edit has moved there.
    bool is_marked(const Draft& draft);

    /// Throws Usage for a pattern that has matched nothing so far.
    void require_all_matched(const Checkpoint& checkpoint) const;

private:
    [[nodiscard]] bool decide(bool named_by_only, std::optional<std::size_t> last_other) const;

    std::optional<std::size_t> last_match(const Draft& draft, PatternList& list, const std::vector<Pattern>& patterns);
    /// The longest start of `path` that was a leaf before the edits, or a subtree, which then ends with its fold.
    [[nodiscard]] std::optional<std::string_view> saved_start(std::string_view path) const;

    /// By position in the source.
    std::vector<std::string> names_;
    std::set<std::string_view> used_names_;
    std::vector<Pattern> only_patterns_;
    std::vector<Pattern> other_patterns_;
    PatternList only_;
    PatternList others_;
    std::vector<Mark::Action> other_actions_;
    std::optional<std::size_t> others_before_only_;
};

/// For each leaf, whether `marks` make it a Placeholder. Throws Usage for a pattern that matches nothing.
std::vector<bool> marked_leaves(const Checkpoint& checkpoint, const std::vector<Mark>& marks);

} // namespace shardscope
