#include "core/view/tree/outline.hpp"

#include "core/model/damage.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/selection_presets.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace shardscope {
namespace {

using Kind = OutlineNode::Kind;

/// One step of the paths, before single children are joined and the order is settled.
struct Branch {
    std::string_view path;
    std::size_t name_start = 0;
    /// By the fold and the name together: `a.b` and `a/b` need different patterns.
    std::map<std::string_view, std::size_t> children;
    std::vector<std::size_t> leaves;

    [[nodiscard]] std::string_view name() const { return path.substr(name_start); }
};

/// A name takes at least one character, so that `.ATTRIBUTES` does not become a folder with no name.
std::size_t end_of_name(std::string_view path, std::size_t start)
{
    std::size_t end = std::min(start + 1, path.size());
    while (end < path.size() && fold_length(path, end) == 0) {
        ++end;
    }
    return end;
}

std::vector<Branch> branches_of(const Checkpoint& checkpoint)
{
    std::vector<Branch> branches(1);
    for (std::size_t leaf = 0; leaf < checkpoint.leaves.size(); ++leaf) {
        const std::string_view path = checkpoint.leaves[leaf].path;
        std::size_t at = 0;
        for (std::size_t done = 0; at == 0 || done < path.size();) {
            const std::size_t start = at == 0 ? 0 : done + fold_length(path, done);
            const std::size_t end = end_of_name(path, start);
            at = branches[at].children.try_emplace(path.substr(done, end - done), branches.size()).first->second;
            if (at == branches.size()) {
                branches.push_back({.path = path.substr(0, end), .name_start = start});
            }
            done = end;
        }
        branches[at].leaves.push_back(leaf);
    }
    return branches;
}

class NodeWriter {
public:
    explicit NodeWriter(const Checkpoint& checkpoint) : checkpoint_(checkpoint), branches_(branches_of(checkpoint)) {}

    /// Uses its own stack, since a file decides how deep the tree is.
    std::vector<OutlineNode> write() &&
    {
        nodes_.push_back({.name = "(all)"});
        queue_children(branches_.front(), root_node);
        while (!waiting_.empty()) {
            const auto [branch, parent] = waiting_.back();
            waiting_.pop_back();
            add_branch(branch, parent);
        }
        return std::move(nodes_);
    }

private:
    void queue_children(const Branch& branch, NodeId parent)
    {
        std::vector<const Branch*> children;
        children.reserve(branch.children.size());
        for (const auto& [key, child] : branch.children) {
            children.push_back(&branches_[child]);
        }
        std::ranges::stable_sort(children, natural_less, &Branch::name);
        for (const Branch* child : std::views::reverse(children)) {
            waiting_.emplace_back(child, parent);
        }
    }

    void add_branch(const Branch* branch, NodeId parent)
    {
        const std::size_t name_start = branch->name_start;
        while (branch->leaves.empty() && branch->children.size() == 1) {
            branch = &branches_[branch->children.begin()->second];
        }
        const std::string_view name = branch->path.substr(name_start);
        OutlineNode node{.name = name.empty() ? "(no name)" : printable(unescape_key(name)),
                         .path = branch->path,
                         .needs_whole_match = branch->name().empty(),
                         .parent = parent};
        if (!branch->children.empty()) {
            nodes_.push_back(node);
            node.parent = nodes_.size() - 1;
            node.name = "(itself)";
            node.needs_whole_match = true;
            queue_children(*branch, node.parent);
        }
        if (!branch->leaves.empty()) {
            add_leaves(std::move(node), branch->leaves);
        }
    }

    void add_leaves(OutlineNode node, std::vector<std::size_t> leaves)
    {
        const NodeId id = nodes_.size();
        nodes_.push_back(std::move(node));
        if (leaves.size() == 1) {
            nodes_[id].kind = Kind::Leaf;
            nodes_[id].leaf = leaves.front();
            return;
        }
        nodes_[id].kind = Kind::PerRank;
        const auto rank_of = [&](std::size_t leaf) { return checkpoint_.leaves[leaf].rank.value_or(0); };
        std::ranges::sort(leaves, {}, rank_of);
        for (const std::size_t leaf : leaves) {
            nodes_.push_back({.kind = Kind::Rank,
                              .name = "rank " + std::to_string(rank_of(leaf)),
                              .path = nodes_[id].path,
                              .leaf = leaf,
                              .parent = id});
        }
    }

    const Checkpoint& checkpoint_;
    std::vector<Branch> branches_;
    std::vector<std::pair<const Branch*, NodeId>> waiting_;
    std::vector<OutlineNode> nodes_;
};

/// A quantised tensor counts by the shape that it stands for.
std::uint64_t elements_of(const Leaf& leaf)
{
    if (leaf.kind == LeafKind::Opaque && leaf.opaque_shape) {
        return std::accumulate(leaf.opaque_shape->begin(), leaf.opaque_shape->end(), std::uint64_t{1},
                               std::multiplies<>());
    }
    return leaf.kind == LeafKind::Tensor && leaf.type ? static_cast<std::uint64_t>(element_count(leaf.type->shape)) : 0;
}

} // namespace

bool is_unsupported(const Leaf& leaf)
{
    return !leaf.damage.empty() && damage_of(leaf).facts().cause == Cause::Unsupported;
}

Outline::Outline(const Checkpoint& checkpoint) : checkpoint_(&checkpoint), nodes_(NodeWriter(checkpoint).write())
{
    for (NodeId id = nodes_.size(); id-- > 0;) {
        OutlineNode& node = nodes_[id];
        node.end = std::max(node.end, id + 1);
        if (const Leaf* own = leaf(id)) {
            node.size_bytes = own->size_bytes();
            node.elements = elements_of(*own);
            node.parameters = own->tied_to || is_training_state(*own) ? 0 : node.elements;
            node.leaves = 1;
            node.damaged = own->damage.empty() ? 0 : 1;
            node.unsupported = is_unsupported(*own) ? 1 : 0;
        }
        if (id != root_node) {
            OutlineNode& parent = nodes_[node.parent];
            parent.end = std::max(parent.end, node.end);
            parent.size_bytes += node.size_bytes;
            parent.elements += node.elements;
            parent.parameters += node.parameters;
            parent.leaves += node.leaves;
            parent.damaged += node.damaged;
            parent.unsupported += node.unsupported;
        }
    }
}

const Leaf* Outline::leaf(NodeId node) const
{
    const auto& position = nodes_[node].leaf;
    return position ? &checkpoint_->leaves[*position] : nullptr;
}

std::optional<NodeId> Outline::find(std::string_view path) const
{
    for (NodeId node = root_node + 1; node < nodes_.size(); ++node) {
        if (nodes_[node].path == path) {
            return node;
        }
    }
    return std::nullopt;
}

} // namespace shardscope
