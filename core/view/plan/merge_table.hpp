#pragma once

#include "core/formats/joining/rank_leaves.hpp"

namespace shardscope {

/// Per-rank state as a table to fill in: one row for the names that differ only in their numbers and have like pieces.
class MergeTable {
public:
    struct Choice {
        Joining joining;
        std::string name;
        /// The type that it gives.
        std::string result;
    };

    struct Row {
        std::string pattern;
        /// Positions among the per-rank paths.
        std::vector<std::size_t> paths;
        /// "2 × bfloat16[8, 16]"
        std::string pieces;
        /// The ways of joining that the shapes allow, after leaving them apart.
        std::vector<Choice> choices;
    };

    /// `checkpoint` must outlive this.
    explicit MergeTable(const Checkpoint& checkpoint);

    [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

    /// For each row, the position of the choice that `rules` make; 0 unless they make the same one for all its names.
    /// Throws as ranks::joinings_of does.
    [[nodiscard]] std::vector<std::size_t> choices_of(std::span<const MergeRule> rules) const;

    /// Rules that make exactly these choices, one for each row.
    [[nodiscard]] std::vector<MergeRule> rules_of(std::span<const std::size_t> choices) const;

private:
    const Checkpoint& checkpoint_;
    std::vector<ranks::Pieces> paths_;
    std::vector<Row> rows_;
};

} // namespace shardscope
