#pragma once

#include "core/formats/chunks/stored_source.hpp"
#include "core/model/message.hpp"

namespace shardscope::flax {

inline constexpr int max_tree_depth = 256;
inline constexpr std::size_t max_tree_nodes = std::size_t{1} << 23U;

/// An array whose bytes were left in the file.
struct Array {
    TensorType type;
    /// Runs of whole elements that hold it in C order, end to end.
    std::vector<ByteSourcePtr> pieces;
    /// "np.generic" or "complex" for what was not an array in Python.
    std::string python_type;
    Message damage;
};

/// A Python tree, as msgpack or JSON held it: a container, an array or a plain value.
struct Tree {
    /// Under its parent. An item of a list has its index.
    Value key;
    std::optional<ContainerKind> container;
    std::vector<Tree> children;
    std::shared_ptr<const Array> array;
    Value value;

    [[nodiscard]] std::string key_text() const;

    /// Null if there is none.
    [[nodiscard]] const Tree* find(std::string_view name) const;
};

/// Where a node goes in a checkpoint; nothing for the root.
using TreePath = std::optional<std::string>;

TreePath path_under(const TreePath& parent, std::string_view key);

/// What is known about the container at `path`.
NodeInfo& node_at(Checkpoint& checkpoint, const TreePath& path);

/// A leaf with only its path set. A leaf at the root is the whole checkpoint.
Leaf leaf_at(Checkpoint& checkpoint, const TreePath& path);

using LeafVisitor = std::function<void(const TreePath& path, const Tree& node)>;

/// Records the containers of `tree` in `checkpoint`, and visits its leaves, empty containers included, in order.
void walk_tree(Checkpoint& checkpoint, const Tree& tree, const TreePath& path, const LeafVisitor& visit);

/// Adds `leaf` with the content of `node`, which has no children.
void add_leaf(SourceBuilder& builder, Leaf leaf, const Tree& node);

void add_tree(SourceBuilder& builder, const Tree& tree, const TreePath& path);

} // namespace shardscope::flax
