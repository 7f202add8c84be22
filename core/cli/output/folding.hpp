#pragma once

#include "core/view/tree/outline.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Rows of text that each stand for many leaves. Every node is in one row, so the work is linear in the leaves.
namespace shardscope::cli {

/// What `--all` and `--depth` ask for.
struct Folding {
    bool all = false;
    /// The levels of the tree that get rows.
    std::optional<std::size_t> depth;
};

struct FoldedRow {
    /// The alike nodes that it stands for, in every repeat of the rows above it.
    std::vector<NodeId> nodes;
    /// "0–6, 8–31" for a group.
    std::string name;
    /// 1 at the top.
    std::size_t level = 0;
    /// How many siblings it stands for.
    std::size_t siblings = 1;
    /// Whether it is a folder whose contents have no rows.
    bool is_closed = false;
};

/// The tree from top to bottom. `trait` is that of Repeats, and `stays_closed` closes folders at any depth.
std::vector<FoldedRow> folded_rows(const Outline& outline, const Folding& folding,
                                   const std::function<std::uint64_t(NodeId leaf)>& trait = {},
                                   const std::function<bool(NodeId folder)>& stays_closed = {});

/// A row of a table of whole paths.
struct PathItem {
    std::string_view path;
    std::optional<int> rank;
    /// All that must be equal, beside the names, for two to share a row.
    std::string trait;
};

struct PathFold {
    /// Positions among the items, in natural order.
    std::vector<std::size_t> items;
    /// "layers.{0–29}.mlp.weight"
    std::string path;
    /// Whether `path` is that of a folder at the greatest depth, whose items need not be alike.
    bool is_closed = false;
};

/// Each item is in one fold. The folds are in the order of their first items.
std::vector<PathFold> fold_paths(std::span<const PathItem> items, const Folding& folding);

/// "a.{0–2}.b" for "a.0.b", "a.1.b" and "a.2.b". Nothing if the names, of which there must be one, differ in more than
/// their numbers.
std::optional<std::string> spanning_name(std::span<const std::string_view> names);

/// The line under a table in which `leaves` leaves are shown by fewer rows.
std::string folding_hint(const Folding& folding, std::size_t leaves);

} // namespace shardscope::cli
