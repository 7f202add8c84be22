#include "core/view/tree/selection.hpp"

#include "core/model/pattern.hpp"
#include "core/plan/resolve/marks.hpp"
#include "core/view/tree/node_patterns.hpp"

#include <algorithm>
#include <utility>

namespace shardscope {
namespace {

using Kind = OutlineNode::Kind;

bool can_restore(const Leaf* leaf)
{
    return leaf != nullptr && leaf->kind != LeafKind::Placeholder;
}

/// The marks needed below a node, for each state that it can hand down.
struct MarksBelow {
    std::size_t if_kept = 0;
    std::size_t if_skipped = 0;

    [[nodiscard]] std::size_t given(bool skipped) const { return skipped ? if_skipped : if_kept; }
    [[nodiscard]] bool gains_by_mark(bool inherited) const { return given(!inherited) + 1 < given(inherited); }
    [[nodiscard]] std::size_t fewest(bool inherited) const { return std::min(given(inherited), given(!inherited) + 1); }
};

/// More than the one mark that mends it, so that a leaf in the wrong state always gets its mark.
constexpr std::size_t wrong_leaf_cost = 2;

std::vector<MarksBelow> count_marks(const Outline& outline, const std::vector<bool>& skipped)
{
    std::vector<MarksBelow> below(outline.size());
    for (NodeId id = outline.size() - 1; id != root_node; --id) {
        const OutlineNode& node = outline[id];
        if (node.leaf && can_restore(outline.leaf(id))) {
            MarksBelow& named = below[node.kind == Kind::Rank ? node.parent : id];
            (skipped[*node.leaf] ? named.if_kept : named.if_skipped) = wrong_leaf_cost;
        }
        below[node.parent].if_kept += below[id].fewest(false);
        below[node.parent].if_skipped += below[id].fewest(true);
    }
    return below;
}

} // namespace

Selection::Selection(const Outline& outline, std::vector<bool> skipped)
    : outline_(&outline), skipped_(std::move(skipped)), placeholders_before_(outline.size() + 1)
{
    skipped_.resize(outline.checkpoint().leaves.size());
    for (NodeId id = 0; id < outline.size(); ++id) {
        const auto& leaf = outline[id].leaf;
        const bool placeholder = leaf && (skipped_[*leaf] || !can_restore(outline.leaf(id)));
        placeholders_before_[id + 1] = placeholders_before_[id] + (placeholder ? 1 : 0);
    }
}

Selection Selection::from_marks(const Outline& outline, const std::vector<Mark>& marks)
{
    return Selection(outline, marked_leaves(outline.checkpoint(), marks));
}

std::size_t Selection::placeholders(NodeId node) const
{
    return placeholders_before_[(*outline_)[node].end] - placeholders_before_[node];
}

Tick Selection::tick(NodeId node) const
{
    const std::size_t count = placeholders(node);
    if (count == 0) {
        return Tick::Restored;
    }
    return count == (*outline_)[node].leaves ? Tick::Placeholder : Tick::Mixed;
}

Selection Selection::toggled(std::span<const NodeId> nodes, const OutlineRows& rows) const
{
    const Outline& outline = *outline_;
    std::vector<bool> clicked(outline.size());
    for (const NodeId node : nodes) {
        clicked[outline[node].kind == Kind::Rank ? outline[node].parent : node] = true;
    }
    std::vector<std::size_t> leaves;
    for (NodeId id = 0; id < outline.size(); ++id) {
        const OutlineNode& node = outline[id];
        clicked[id] = (clicked[id] || clicked[node.parent]) && (rows.shows(id) || node.kind == Kind::Rank);
        if (clicked[id] && node.leaf && can_restore(outline.leaf(id))) {
            leaves.push_back(*node.leaf);
        }
    }
    const bool skip = std::ranges::none_of(leaves, [&](std::size_t leaf) { return skipped_[leaf]; });
    std::vector<bool> skipped = skipped_;
    for (const std::size_t leaf : leaves) {
        skipped[leaf] = skip;
    }
    return Selection(outline, std::move(skipped));
}

std::vector<Mark> Selection::marks() const
{
    const Outline& outline = *outline_;
    const std::vector<MarksBelow> below = count_marks(outline, skipped_);
    // A mark below an even number of others skips, and one below an odd number keeps.
    const auto action_at = [](std::size_t depth) { return depth % 2 == 0 ? Mark::Action::Skip : Mark::Action::Keep; };
    std::vector<Mark> one_by_one;
    std::vector<std::vector<NodeId>> by_depth;
    std::vector<std::size_t> depths(outline.size());
    for (NodeId id = 0; id < outline.size(); ++id) {
        const OutlineNode& node = outline[id];
        const std::size_t depth = depths[id] = depths[node.parent];
        if (below[id].gains_by_mark(depth % 2 == 1)) {
            by_depth.resize(std::max(by_depth.size(), ++depths[id]));
            by_depth[depth].push_back(id);
            one_by_one.push_back(
                {action_at(depth), id == root_node ? "*" : Pattern::literal(node.path, node.needs_whole_match)});
        }
    }
    std::vector<Mark> starred;
    std::vector<std::vector<std::string>> patterns = patterns_for(outline, by_depth);
    for (std::size_t depth = 0; depth < patterns.size(); ++depth) {
        for (std::string& pattern : patterns[depth]) {
            starred.push_back({action_at(depth), std::move(pattern)});
        }
    }
    if (starred.size() < one_by_one.size()) {
        return starred;
    }
    return one_by_one;
}

} // namespace shardscope
