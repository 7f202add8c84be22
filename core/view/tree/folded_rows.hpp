#pragma once

#include "core/view/tree/leaf_uses.hpp"
#include "core/view/tree/row_text.hpp"
#include "core/view/tree/survey.hpp"

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace shardscope {

/// Where a person wants to see repeats one by one.
struct Unfolding {
    /// The folders whose children do not fold.
    std::set<NodeId> folders;
    /// It and the nodes above it have rows of their own. Going to a node sets this.
    NodeId apart = root_node;

    bool operator==(const Unfolding&) const = default;
};

/// Rows in which alike numbered siblings share one, that of the first. A row below it stands for the same node of each.
/// Siblings that differ in ticks, skips, damage or non-finite numbers are not alike, and a damaged one never folds.
class FoldedRows {
public:
    /// What a row offers to do with its repeats.
    enum class Handle : std::uint8_t { None, Unfold, Fold };

    /// Folds nothing.
    explicit FoldedRows(OutlineRows rows);
    /// `rows` must show every node. The survey's outline must outlive this.
    FoldedRows(OutlineRows rows, const Survey& survey, const Selection& selection, const RuleSkips& skips = {},
               const Unfolding& unfolding = {});

    /// A search, and a sort by figures that differ between repeats, show every row.
    static bool suits(const OutlineRows& rows, RowOrder order);

    /// With every repeat, as Selection::toggled needs them.
    [[nodiscard]] const OutlineRows& unfolded() const { return unfolded_; }
    /// The rows to draw.
    [[nodiscard]] const OutlineRows& shown() const { return shown_; }
    [[nodiscard]] bool folds_like(const FoldedRows& other) const { return rows_of_ == other.rows_of_; }

    /// The row that stands for `node`.
    [[nodiscard]] NodeId row_of(NodeId node) const { return rows_of_.empty() ? node : rows_of_[node]; }
    /// For how many nodes a row stands.
    [[nodiscard]] std::size_t count(NodeId row) const { return counts_.empty() ? 1 : counts_[row]; }
    /// Whether `node` shares its row with others, so that it must be set apart to be seen.
    [[nodiscard]] bool hides(NodeId node) const { return count(row_of(node)) > 1; }
    /// All that `rows` stand for, rising.
    [[nodiscard]] std::vector<NodeId> nodes_of(std::span<const NodeId> rows) const;

    [[nodiscard]] Handle handle(NodeId row) const;
    /// "layers 0–29", or the node's own name.
    [[nodiscard]] const std::string& name(const Outline& outline, NodeId row) const;
    /// As row_text, with "each 6.8 MiB" for the size of a row that stands for several.
    [[nodiscard]] RowText text(const Outline& outline, NodeId row) const;
    /// Of all the numbers that the row stands for.
    [[nodiscard]] const Statistics& statistics(const Survey& survey, NodeId row) const;

private:
    void fold(const Outline& outline, std::vector<NodeId> members, const Unfolding& unfolding);

    OutlineRows unfolded_;
    OutlineRows shown_;
    /// By node; both are empty if nothing folds.
    std::vector<NodeId> rows_of_;
    std::vector<std::size_t> counts_;
    std::map<NodeId, std::string> names_;
    /// The first rows of the repeats that are unfolded.
    std::set<NodeId> foldable_;
    std::map<NodeId, Statistics> statistics_;
};

/// `unfolding` after a click on the handle of `row`.
Unfolding after_handle(Unfolding unfolding, const FoldedRows& rows, const Outline& outline, NodeId row);

/// row_status, and what the rules skip.
std::string row_status(const Survey& survey, const Selection& selection, const RuleSkips& skips, NodeId node);

} // namespace shardscope
