#pragma once

#include "core/model/checkpoint.hpp"

#include <deque>
#include <functional>

namespace shardscope::torch {

/// A node of a checkpoint's tree. It points into the checkpoint.
struct Branch {
    std::string_view path;
    /// Not escaped.
    std::string name;
    const NodeInfo* info = nullptr;
    /// Null for a container that has children.
    const Leaf* leaf = nullptr;
    /// Of `leaf` in the checkpoint.
    std::size_t position = 0;
    std::vector<const Branch*> children;

    /// Of a container, empty or not.
    [[nodiscard]] std::optional<ContainerKind> container() const;
    [[nodiscard]] bool is_placeholder() const { return leaf != nullptr && leaf->kind == LeafKind::Placeholder; }
};

/// The nesting that the paths of a checkpoint's leaves spell.
class Branches {
public:
    /// Of the leaves for whose position `wanted` holds, or of all. Throws Unsupported past max_tree_depth.
    explicit Branches(const Checkpoint& checkpoint, const std::function<bool(std::size_t)>& wanted = {});
    Branches(const Branches&) = delete;
    Branches& operator=(const Branches&) = delete;

    [[nodiscard]] const Branch& top() const { return branches_.front(); }

private:
    std::deque<Branch> branches_;
};

/// `children` at the indices that they are named by, with null for those left out; nothing if a name is no index.
std::optional<std::vector<const Branch*>> by_index(const std::vector<const Branch*>& children);

/// Empty if there is none.
std::string_view hint_in(const Hints& hints, const char* key);

} // namespace shardscope::torch
