#include "core/formats/torch/branches.hpp"

#include "core/formats/torch/tree.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <unordered_map>

namespace shardscope::torch {

std::optional<ContainerKind> Branch::container() const
{
    if (leaf == nullptr) {
        return info->container;
    }
    const auto* empty = leaf->kind == LeafKind::Value ? std::get_if<EmptyContainer>(&leaf->value) : nullptr;
    return empty != nullptr ? std::optional(empty->kind) : std::nullopt;
}

Branches::Branches(const Checkpoint& checkpoint, const std::function<bool(std::size_t)>& wanted)
{
    static const NodeInfo plain;
    Branch& top = branches_.emplace_back(Branch{.info = checkpoint.root ? &*checkpoint.root : &plain});
    std::unordered_map<std::string_view, Branch*> by_path;
    for (std::size_t position = 0; position < checkpoint.leaves.size(); ++position) {
        if (wanted && !wanted(position)) {
            continue;
        }
        const Leaf& leaf = checkpoint.leaves[position];
        const std::string_view path = leaf.path;
        if (std::ranges::count(path, '/') >= max_tree_depth) {
            fail(ErrorKind::Unsupported, "'{}…' nests deeper than the limit of {} levels; use {} or {}",
                 path.substr(0, 60), max_tree_depth, remedy("rename"), remedy("skip"));
        }
        Branch* branch = &top;
        const bool is_bare = !checkpoint.root && path.empty();
        for (std::size_t begin = 0; !is_bare && begin <= path.size(); begin = branch->path.size() + 1) {
            const std::string_view above = path.substr(0, path.find('/', begin));
            Branch*& child = by_path[above];
            if (child == nullptr) {
                const auto node = checkpoint.nodes.find(above);
                child = &branches_.emplace_back(Branch{above, unescape_key(above.substr(begin)),
                                                       node != checkpoint.nodes.end() ? &node->second : &plain});
                branch->children.push_back(child);
            }
            branch = child;
        }
        branch->leaf = &leaf;
        branch->position = position;
    }
}

std::optional<std::vector<const Branch*>> by_index(const std::vector<const Branch*>& children)
{
    // Further than this, a number is a key that --rename gave, not an index.
    constexpr std::int64_t most_left_out = 1 << 16;
    std::vector<const Branch*> items;
    for (const Branch* child : children) {
        const std::int64_t index = parse_integer(child->name).value_or(-1);
        if (index < 0 || index >= std::ssize(children) + most_left_out || std::to_string(index) != child->name) {
            return std::nullopt;
        }
        items.resize(std::max(std::ssize(items), index + 1));
        items[index] = child;
    }
    return items;
}

std::string_view hint_in(const Hints& hints, const char* key)
{
    const auto found = hints.find(key);
    return found != hints.end() ? std::string_view(found->second) : std::string_view();
}

} // namespace shardscope::torch
