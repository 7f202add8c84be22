#pragma once

#include "core/inspect/diff.hpp"
#include "core/view/wording.hpp"

/// What every front end says about a comparison. All of it is printable, plain text.
namespace shardscope {

struct DiffRowText {
    std::string change;
    std::string path;
    /// "float32 → bfloat16", "900 → 1000", or the type if it stays.
    std::string what;
    /// "3 of 1,024, 1 not finite"
    std::string differing;
    /// "0.25 at [3, 1]"
    std::string absolute;
    std::string relative;
    std::string relative_norm;
};

DiffRowText diff_row_text(const Diff& diff, const LeafDiff& row);

/// One line over the picture of a difference, or in its place.
std::string describe_difference(const Diff& diff, const LeafDiff& row);

/// "Different: 2 changed, 1 added, 118 same." or "Same: 121 leaves with equal values.", and then Diff::notices.
std::string summarize(const Diff& diff, Face face = Face::CommandLine);

/// Positions in Diff::leaves of those that are not the same, in natural order of their paths.
std::vector<std::size_t> differing_rows(const Diff& diff);

/// What differences are listed by. Numbers come largest first, after the leaves that differ in a NaN or an infinity.
enum class DiffOrder : std::uint8_t { Path, Differing, Absolute, Relative, RelativeNorm };

/// "path", or a member of `diff --json`. Throws Usage, naming `name`.
DiffOrder parse_diff_order(std::string_view name, std::string_view text);

/// differing_rows in that order, with ties and the leaves that lack the number by path.
std::vector<std::size_t> differing_rows(const Diff& diff, DiffOrder order);

/// "… and 3 more that differ.", for a list of only the first `listed`. Empty if those are all.
std::string describe_unlisted(const Diff& diff, std::size_t listed);

/// The index of the element at a C-order position.
Shape index_at(const Shape& shape, std::int64_t position);

/// A tolerance as people type it: "1e-5". Blank is 0. Throws Usage, naming `name`.
double parse_tolerance(std::string_view name, std::string_view text);

} // namespace shardscope
