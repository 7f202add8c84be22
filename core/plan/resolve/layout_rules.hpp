#pragma once

#include "core/model/checkpoint.hpp"
#include "core/model/pattern.hpp"
#include "core/plan/resolve/draft.hpp"

namespace shardscope {

/// The rules that decide one leaf's layout. Each may be null.
struct LayoutRuleMatch {
    const ShardRule* shard = nullptr;
    const std::vector<int>* ranks = nullptr;
    /// By dimension.
    std::map<std::size_t, const FusedRule*> fused;
    /// The parameter whose rule it took, if it is an optimizer moment that follows one.
    const Leaf* follows = nullptr;

    [[nodiscard]] bool any() const { return shard != nullptr || ranks != nullptr || !fused.empty(); }
};

/// A recipe's layout rules, presets first, made ready for one source and one mesh. All three must outlive this.
class LayoutRules {
public:
    /// Throws Usage for an axis or a rank that the mesh lacks.
    LayoutRules(const Checkpoint& source, const Recipe& recipe, const Mesh& mesh);

    /// Of the rules that match the draft or, for a moment, its parameter, the last of each kind.
    LayoutRuleMatch match(const Draft& draft);

    /// After every leaf has been matched. Throws Usage for a rule, or a whole preset, that matched none.
    void require_all_used() const;

private:
    const Checkpoint& source_;
    const Recipe& recipe_;
    std::vector<ShardRule> preset_rules_;
    std::vector<std::vector<int>> placed_ranks_;
    PatternList presets_;
    PatternList shards_;
    PatternList places_;
    /// By dimension, with the rules in the order of the list.
    std::map<std::size_t, std::pair<PatternList, std::vector<const FusedRule*>>> fused_;
    std::vector<std::optional<std::size_t>> parameters_;
    bool preset_cuts_ = false;
};

} // namespace shardscope
