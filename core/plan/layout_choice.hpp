#pragma once

#include "core/model/checkpoint.hpp"
#include "core/model/layout_pool.hpp"
#include "core/model/pattern.hpp"
#include "core/plan/recipe.hpp"

namespace shardscope {

struct LayoutChoice {
    LayoutPtr layout = replicated_layout();
    /// Why this layout, in a few words.
    std::string reason;
    /// If not empty, why the leaf cannot have one and what would mend that.
    std::string conflict;
};

/// Decides how each leaf is cut in the target: by the recipe's rules, and else by how it was saved.
class LayoutChooser {
public:
    /// Throws Usage for a rule that names an axis that the mesh lacks. Both arguments must outlive this.
    LayoutChooser(const Checkpoint& source, const Recipe& recipe);

    [[nodiscard]] const Mesh& mesh() const { return mesh_; }

    LayoutChoice choose(const Leaf& leaf);

    /// After every leaf has been chosen for. Throws Usage for a rule that matched none.
    void require_all_rules_used() const { rules_.require_all_matched(source_); }

private:
    LayoutChoice by_default(const Leaf& leaf);
    LayoutPtr over(const std::vector<std::vector<std::string>>& axes);

    const Checkpoint& source_;
    const Recipe& recipe_;
    Mesh mesh_;
    PatternList rules_;
    bool has_saved_axes_ = false;
    bool source_is_whole_ = true;
    LayoutPool pool_;
    LayoutMemo<LayoutChoice> defaults_;
    LayoutMemo<std::optional<std::string>> faults_;
};

} // namespace shardscope
