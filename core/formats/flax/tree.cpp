#include "core/formats/flax/tree.hpp"

#include "core/model/damage.hpp"
#include "core/model/path.hpp"
#include "core/model/slabs.hpp"

#include <algorithm>

namespace shardscope::flax {
namespace {

StoredTensor locate(const Array& array)
{
    const Shape& shape = array.type.shape;
    const auto item = static_cast<std::int64_t>(item_bytes(array.type.dtype));
    if (array.pieces.size() == 1) {
        return single_chunk(shape, {.bytes = array.pieces.front()});
    }
    const Box whole = Box::whole(shape);
    StoredTensor stored;
    std::vector<Chunk> chunks;
    std::int64_t begin = 0;
    for (const ByteSourcePtr& piece : array.pieces) {
        const std::int64_t end = begin + static_cast<std::int64_t>(piece->size_bytes()) / item;
        for (Box& box : boxes_of_flat_range(shape, begin, end)) {
            const std::uint64_t offset_bytes = (whole.position_of(box.offset) - begin) * item;
            chunks.push_back({.bytes = piece, .offset_bytes = offset_bytes});
            stored.boxes.push_back(std::move(box));
        }
        begin = end;
    }
    stored.open = [chunks = std::move(chunks)](std::size_t i) { return chunks[i]; };
    return stored;
}

} // namespace

std::string Tree::key_text() const
{
    if (const auto* text = std::get_if<std::string>(&key)) {
        return *text;
    }
    const auto* bytes = std::get_if<Bytes>(&key);
    return bytes != nullptr ? bytes->data : plain_json(key);
}

const Tree* Tree::find(std::string_view name) const
{
    const auto found = std::ranges::find(children, name, &Tree::key_text);
    return found == children.end() ? nullptr : &*found;
}

TreePath path_under(const TreePath& parent, std::string_view key)
{
    return child_path(parent ? &*parent : nullptr, key);
}

NodeInfo& node_at(Checkpoint& checkpoint, const TreePath& path)
{
    if (path) {
        return checkpoint.nodes[*path];
    }
    return checkpoint.root ? *checkpoint.root : checkpoint.root.emplace();
}

Leaf leaf_at(Checkpoint& checkpoint, const TreePath& path)
{
    if (!path) {
        checkpoint.root.reset();
    }
    return {.path = path.value_or("")};
}

void walk_tree(Checkpoint& checkpoint, const Tree& tree, const TreePath& path, const LeafVisitor& visit)
{
    if (!tree.container || (tree.children.empty() && path)) {
        visit(path, tree);
        return;
    }
    const bool is_dict = tree.container == ContainerKind::Dict;
    if (!is_dict) {
        node_at(checkpoint, path).container = *tree.container;
    }
    for (const Tree& child : tree.children) {
        const TreePath below = path_under(path, child.key_text());
        if (is_dict && !std::holds_alternative<std::string>(child.key)) {
            node_at(checkpoint, below).key = child.key;
        }
        walk_tree(checkpoint, child, below, visit);
    }
}

void add_leaf(SourceBuilder& builder, Leaf leaf, const Tree& node)
{
    if (!node.array) {
        leaf.kind = LeafKind::Value;
        leaf.value = node.container ? Value(EmptyContainer{*node.container}) : node.value;
        builder.add(std::move(leaf));
        return;
    }
    leaf.type = node.array->type;
    mark_damaged(leaf, node.array->damage);
    if (!node.array->python_type.empty()) {
        leaf.hints["flax.python_type"] = node.array->python_type;
    }
    builder.add(std::move(leaf), [array = node.array] { return locate(*array); });
}

void add_tree(SourceBuilder& builder, const Tree& tree, const TreePath& path)
{
    walk_tree(builder.checkpoint(), tree, path, [&](const TreePath& at, const Tree& node) {
        add_leaf(builder, leaf_at(builder.checkpoint(), at), node);
    });
}

} // namespace shardscope::flax
