#include "core/view/overview/changes.hpp"

#include "core/model/text.hpp"
#include "core/view/overview/layer_grid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <span>
#include <utility>

namespace shardscope {
namespace {

using Gravity = std::pair<bool, double>;

Gravity gravity_of(const ChangeSum& sum)
{
    return {sum.not_finite > 0, sum.relative_norm().value_or(sum.differing > 0 ? 0 : -1)};
}

/// Sums the rows or the columns of grids over the diff's first checkpoint.
class GroupRanker {
public:
    GroupRanker(const Diff& diff, const Outline& outline)
        : diff_(diff), outline_(outline), rows_(diff.a().leaves.size())
    {
        for (std::size_t row = 0; row < diff.leaves().size(); ++row) {
            if (const auto& leaf = diff.leaves()[row].a) {
                rows_[*leaf] = row;
            }
        }
    }

    void add(std::string name, std::span<const NodeId> nodes)
    {
        ChangeSum sum;
        std::pair<Gravity, std::size_t> worst{{false, -1}, 0};
        double largest = 0;
        for (const NodeId node : nodes) {
            if (const auto& row = rows_[*outline_[node].leaf]) {
                const LeafDiff& leaf = diff_.leaves()[*row];
                const ChangeSum own = ChangeSum::of(leaf);
                sum.merge(own);
                worst = own.differing > 0 ? std::max(worst, {gravity_of(own), *row}) : worst;
                largest = std::max(largest, leaf.errors && leaf.errors->absolute ? leaf.errors->absolute->error : 0);
            }
        }
        if (sum.differing == 0) {
            return;
        }
        const auto norm = sum.relative_norm();
        DiffRowText text{.change = "changed",
                         .path = std::move(name),
                         .differing = fmt::format("{} of {}{}", sum.differing, count_of(sum.leaves, "leaf", "leaves"),
                                                  sum.not_finite > 0 ? ", not finite" : ""),
                         .absolute = norm ? fmt::format("{:.3g}", largest) : "",
                         .relative_norm = norm ? fmt::format("{:.3g}", *norm) : ""};
        groups_.emplace(gravity_of(sum), RankedChange{worst.second, std::move(text)});
    }

    [[nodiscard]] std::vector<RankedChange> ranked() const
    {
        std::vector<RankedChange> changes;
        changes.reserve(groups_.size());
        for (const auto& [gravity, change] : groups_) {
            changes.push_back(change);
        }
        return changes;
    }

private:
    const Diff& diff_;
    const Outline& outline_;
    std::vector<std::optional<std::size_t>> rows_;
    std::multimap<Gravity, RankedChange, std::greater<>> groups_;
};

std::vector<RankedChange> each_leaf(const Diff& diff, DiffOrder order)
{
    std::vector<RankedChange> changes;
    for (const std::size_t row : differing_rows(diff, order)) {
        changes.push_back({.leaf = row});
    }
    return changes;
}

} // namespace

ChangeSum ChangeSum::of(const LeafDiff& row)
{
    const LeafDiff::Norms norms = row.norms.value_or(LeafDiff::Norms{});
    const long double difference = norms.difference;
    const long double other = norms.b;
    return {difference * difference, other * other, 1, row.change != Change::Same ? 1U : 0U,
            row.errors && row.errors->not_finite > 0 ? 1U : 0U};
}

void ChangeSum::merge(const ChangeSum& other)
{
    gap += other.gap;
    size += other.size;
    leaves += other.leaves;
    differing += other.differing;
    not_finite += other.not_finite;
}

std::optional<double> ChangeSum::relative_norm() const
{
    return differing > 0 && gap > 0 ? std::optional(static_cast<double>(std::sqrt(gap / size))) : std::nullopt;
}

std::vector<ChangeSum> changes_by_node(const Diff& diff, const Outline& outline)
{
    std::map<std::pair<std::string_view, std::optional<int>>, const LeafDiff*> rows;
    for (const LeafDiff& row : diff.leaves()) {
        const Leaf& leaf = diff.leaf_of(row);
        rows.try_emplace({leaf.path, leaf.rank}, &row);
    }
    std::vector<ChangeSum> changes(outline.size());
    for (NodeId node = 0; node < outline.size(); ++node) {
        if (const Leaf* leaf = outline.leaf(node)) {
            if (const auto row = rows.find({leaf->path, leaf->rank}); row != rows.end()) {
                changes[node] = ChangeSum::of(*row->second);
            }
        }
    }
    return changes;
}

std::array<std::vector<RankedChange>, ranking_titles.size()> rank_changes(const Diff& diff)
{
    const Outline outline(diff.a());
    GroupRanker layers(diff, outline);
    GroupRanker parts(diff, outline);
    for (const LayerGrid& grid : layer_grids(outline)) {
        if (grid.kind == LayerGrid::Kind::Experts) {
            continue; // Its leaves are in their layers' grid too.
        }
        for (std::size_t row = 0; row < grid.rows.size(); ++row) {
            const std::vector<NodeId> leaves = grid.leaves_in(grid.row(row));
            layers.add(grid.rows[row].name, leaves);
            if (grid.kind == LayerGrid::Kind::Rest) {
                parts.add(grid.rows[row].name, leaves);
            }
        }
        for (std::size_t column = 0; grid.kind != LayerGrid::Kind::Rest && column < grid.columns.size(); ++column) {
            parts.add(grid.title + " · " + grid.columns[column].label, grid.leaves_in(grid.column(column)));
        }
    }
    return {each_leaf(diff, DiffOrder::RelativeNorm), layers.ranked(), parts.ranked(),
            each_leaf(diff, DiffOrder::Path)};
}

} // namespace shardscope
