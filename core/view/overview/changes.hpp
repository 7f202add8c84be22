#pragma once

#include "core/view/tree/outline.hpp"
#include "core/view/values/diff_text.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// A comparison summed over layers and parts. Its Diff must have been made with DiffOptions::all_norms.
namespace shardscope {

struct ChangeSum {
    /// Of ‖a - b‖² and ‖b‖².
    long double gap = 0;
    long double size = 0;
    std::size_t leaves = 0;
    std::size_t differing = 0;
    /// Leaves that differ in a NaN or an infinity.
    std::size_t not_finite = 0;

    static ChangeSum of(const LeafDiff& row);
    void merge(const ChangeSum& other);
    /// ‖a - b‖ / ‖b‖, as if all were one tensor. Absent unless finite numbers differ.
    [[nodiscard]] std::optional<double> relative_norm() const;
};

/// For each node of `outline` that is a leaf, that of the diff's leaf with its path.
std::vector<ChangeSum> changes_by_node(const Diff& diff, const Outline& outline);

enum class Ranking : std::uint8_t { Tensors, Layers, Parts, Paths };

/// In the order of Ranking.
inline constexpr auto ranking_titles =
    std::to_array<std::string_view>({"Rank tensors", "Rank layers", "Rank parts", "List by path"});

struct RankedChange {
    /// Position in Diff::leaves of the leaf, or of the one that changed most in a layer or a part.
    std::size_t leaf = 0;
    /// Of a layer or a part. A leaf has diff_row_text.
    std::optional<DiffRowText> text;
};

/// What differs, in the order of Ranking. NaN and infinity come first, and then the largest relative norm.
std::array<std::vector<RankedChange>, ranking_titles.size()> rank_changes(const Diff& diff);

} // namespace shardscope
