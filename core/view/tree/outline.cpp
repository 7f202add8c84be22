#include "core/view/tree/outline.hpp"

#include "core/model/damage.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/selection_presets.hpp"

#include <algorithm>
#include <memory_resource>
#include <numeric>
#include <ranges>
#include <unordered_map>

namespace shardscope {
namespace {

using Kind = OutlineNode::Kind;
using NameAt = std::function<Outline::Name(std::size_t)>;

constexpr std::uint32_t end_of_list = UINT32_MAX;

/// One step of the paths, before single children are joined and the order is settled.
struct Branch {
    std::string_view path;
    std::uint32_t name_start = 0;
    /// Its children and its leaves are linked lists, as a container for each branch would take five times the memory.
    std::uint32_t last_child = end_of_list;
    std::uint32_t previous_sibling = end_of_list;
    std::uint32_t last_leaf = end_of_list;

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

class NodeWriter {
public:
    NodeWriter(std::size_t count, NameAt name_at) : name_at_(std::move(name_at)), branches_(1)
    {
        // By the whole start of a path, folds included: `a.b` and `a/b` need different patterns.
        std::pmr::monotonic_buffer_resource memory;
        std::pmr::unordered_map<std::string_view, std::uint32_t> positions(count, &memory);
        branches_.reserve(2 * count);
        previous_leaves_.reserve(count);
        for (std::uint32_t leaf = 0; leaf < count; ++leaf) {
            const std::string_view path = name_at_(leaf).path;
            std::uint32_t at = 0;
            for (std::size_t done = 0; at == 0 || done < path.size();) {
                const std::size_t start = at == 0 ? 0 : done + fold_length(path, done);
                done = end_of_name(path, start);
                const auto [child, is_new] = positions.try_emplace(path.substr(0, done), branches_.size());
                if (is_new) {
                    branches_.push_back({.path = child->first,
                                         .name_start = static_cast<std::uint32_t>(start),
                                         .previous_sibling = std::exchange(branches_[at].last_child, child->second)});
                }
                at = child->second;
            }
            previous_leaves_.push_back(std::exchange(branches_[at].last_leaf, leaf));
        }
    }

    /// Uses its own stack, since a file decides how deep the tree is.
    std::vector<OutlineNode> write() &&
    {
        nodes_.reserve(branches_.size() + previous_leaves_.size());
        nodes_.push_back({.name = "(all)"});
        queue_children(branches_.front(), root_node);
        while (!waiting_.empty()) {
            const auto [branch, parent] = waiting_.back();
            waiting_.pop_back();
            add_branch(branch, parent);
        }
        for (NodeId id = nodes_.size(); id-- > 0;) {
            OutlineNode& node = nodes_[id];
            node.end = std::max(node.end, id + 1);
            nodes_[node.parent].end = std::max(nodes_[node.parent].end, node.end);
        }
        return std::move(nodes_);
    }

private:
    void queue_children(const Branch& branch, NodeId parent)
    {
        std::vector<const Branch*> children;
        for (std::uint32_t child = branch.last_child; child != end_of_list; child = branches_[child].previous_sibling) {
            children.push_back(&branches_[child]);
        }
        std::ranges::sort(children, {}, &Branch::path);
        std::ranges::stable_sort(children, natural_less, &Branch::name);
        for (const Branch* child : std::views::reverse(children)) {
            waiting_.emplace_back(child, parent);
        }
    }

    void add_branch(const Branch* branch, NodeId parent)
    {
        const std::size_t name_start = branch->name_start;
        while (branch->last_leaf == end_of_list && branches_[branch->last_child].previous_sibling == end_of_list) {
            branch = &branches_[branch->last_child];
        }
        const std::string_view name = branch->path.substr(name_start);
        OutlineNode node{.name = name.empty() ? "(no name)" : printable(unescape_key(name)),
                         .path = branch->path,
                         .needs_whole_match = branch->name().empty(),
                         .parent = parent};
        if (branch->last_child != end_of_list) {
            nodes_.push_back(node);
            node.parent = nodes_.size() - 1;
            node.name = "(itself)";
            node.needs_whole_match = true;
            queue_children(*branch, node.parent);
        }
        if (branch->last_leaf != end_of_list) {
            add_leaves(std::move(node), branch->last_leaf);
        }
    }

    void add_leaves(OutlineNode node, std::uint32_t last)
    {
        const NodeId id = nodes_.size();
        nodes_.push_back(std::move(node));
        if (previous_leaves_[last] == end_of_list) {
            nodes_[id].kind = Kind::Leaf;
            nodes_[id].leaf = last;
            return;
        }
        nodes_[id].kind = Kind::PerRank;
        std::vector<std::size_t> leaves;
        for (std::uint32_t leaf = last; leaf != end_of_list; leaf = previous_leaves_[leaf]) {
            leaves.push_back(leaf);
        }
        const auto rank_of = [&](std::size_t leaf) { return name_at_(leaf).rank.value_or(0); };
        std::ranges::sort(leaves, {}, [&](std::size_t leaf) { return std::pair(rank_of(leaf), leaf); });
        for (const std::size_t leaf : leaves) {
            nodes_.push_back({.kind = Kind::Rank,
                              .name = "rank " + std::to_string(rank_of(leaf)),
                              .path = nodes_[id].path,
                              .leaf = leaf,
                              .parent = id});
        }
    }

    NameAt name_at_;
    std::vector<Branch> branches_;
    /// For each leaf, the one before it that has its path.
    std::vector<std::uint32_t> previous_leaves_;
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

Outline::Outline(std::size_t count, const NameAt& name_at) : nodes_(NodeWriter(count, name_at).write())
{
    static const Checkpoint empty;
    checkpoint_ = &empty;
}

Outline::Outline(const Checkpoint& checkpoint)
    : Outline(checkpoint.leaves.size(),
              [&](std::size_t i) { return Name{checkpoint.leaves[i].path, checkpoint.leaves[i].rank}; })
{
    checkpoint_ = &checkpoint;
    for (NodeId id = nodes_.size(); id-- > 0;) {
        OutlineNode& node = nodes_[id];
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
    return position && !checkpoint_->leaves.empty() ? &checkpoint_->leaves[*position] : nullptr;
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
