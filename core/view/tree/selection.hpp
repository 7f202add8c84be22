#pragma once

#include "core/plan/recipe.hpp"
#include "core/view/tree/outline_rows.hpp"

namespace shardscope {

enum class Tick : std::uint8_t { Placeholder, Mixed, Restored };

/// Which leaves of an outline are restored. A leaf that was saved as a Placeholder stays one.
class Selection {
public:
    /// `skipped` has one flag for each leaf of the checkpoint, or is empty to restore all. `outline` must outlive this.
    explicit Selection(const Outline& outline, std::vector<bool> skipped = {});

    /// Throws Usage for a pattern that matches nothing.
    static Selection from_marks(const Outline& outline, const std::vector<Mark>& marks);

    [[nodiscard]] const std::vector<bool>& skipped() const { return skipped_; }
    [[nodiscard]] Tick tick(NodeId node) const;
    /// How many leaves at or below `node` are Placeholders, marked or saved.
    [[nodiscard]] std::size_t placeholders(NodeId node) const;

    /// After a click on `nodes`: the leaves that `rows` shows below them become Placeholders if all were restored, and
    /// are otherwise restored. Leaves that share a path change together.
    [[nodiscard]] Selection toggled(std::span<const NodeId> nodes, const OutlineRows& rows) const;

    /// The fewest marks on nodes that give exactly this selection, parents first. Those that differ only in their
    /// numbers are one mark with `*`, if that names no other leaf.
    [[nodiscard]] std::vector<Mark> marks() const;

private:
    const Outline* outline_;
    std::vector<bool> skipped_;
    /// For each node, and for the end, the Placeholders among the nodes before it.
    std::vector<std::size_t> placeholders_before_;
};

} // namespace shardscope
