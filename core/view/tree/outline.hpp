#pragma once

#include "core/model/checkpoint.hpp"

#include <functional>

namespace shardscope {

/// Position in an Outline. Nodes are numbered parents first, so a subtree is a run of numbers.
using NodeId = std::size_t;
inline constexpr NodeId root_node = 0;

struct OutlineNode {
    enum class Kind : std::uint8_t {
        Folder,
        Leaf,
        PerRank, ///< A path that several ranks have; its children are Rank nodes.
        Rank,    ///< One rank's leaf. No pattern can name it apart from the others.
    };

    Kind kind = Kind::Folder;
    /// Printable, and never empty.
    std::string name;
    /// The start of a path that leads here. It points into the checkpoint.
    std::string_view path;
    /// Whether `path`, as a pattern, would also take leaves that are not below this node.
    bool needs_whole_match = false;
    /// Position in Checkpoint::leaves, for Leaf and Rank.
    std::optional<std::size_t> leaf;

    NodeId parent = root_node;
    /// One past the last node below this one.
    NodeId end = 0;

    /// Sums over the subtree.
    std::uint64_t size_bytes = 0;
    std::uint64_t elements = 0;
    /// The elements that are neither training state nor tied to an earlier tensor.
    std::uint64_t parameters = 0;
    std::size_t leaves = 0;
    /// The leaves that cannot be read, and those among them that may well be sound.
    std::size_t damaged = 0;
    std::size_t unsupported = 0;
};

/// Whether the leaf cannot be read only because it uses something that we lack.
bool is_unsupported(const Leaf& leaf);

/// A checkpoint as people browse it: folded on `/`, `.` and `%2F`, in natural order. A folder with one child is joined
/// with it, and a path that is both a leaf and a parent is a folder whose first child is that leaf.
class Outline {
public:
    /// `checkpoint` must outlive this.
    explicit Outline(const Checkpoint& checkpoint);

    struct Name {
        std::string_view path;
        std::optional<int> rank;
    };
    /// Of `count` names alone, whose paths must outlive this. It has an empty checkpoint, no leaf() and no sums.
    Outline(std::size_t count, const std::function<Name(std::size_t)>& name_at);

    [[nodiscard]] const Checkpoint& checkpoint() const { return *checkpoint_; }
    [[nodiscard]] std::size_t size() const { return nodes_.size(); }
    const OutlineNode& operator[](NodeId node) const { return nodes_[node]; }

    /// Null unless the node is a Leaf or a Rank.
    [[nodiscard]] const Leaf* leaf(NodeId node) const;

    /// The first node at exactly `path`.
    [[nodiscard]] std::optional<NodeId> find(std::string_view path) const;

private:
    const Checkpoint* checkpoint_;
    std::vector<OutlineNode> nodes_;
};

} // namespace shardscope
