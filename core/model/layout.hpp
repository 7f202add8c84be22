#pragma once

#include "core/model/box.hpp"
#include "core/model/mesh.hpp"

#include <memory>

namespace shardscope {

/// How n elements are cut over k ranks.
enum class CutRule : std::uint8_t {
    Ceiling,  ///< ceil(n/k) each, so trailing ranks may be empty (DTensor, torch.chunk).
    Balanced, ///< The first n % k ranks hold one more (numpy.array_split).
    Exact,    ///< k must divide n (JAX).
};

std::string_view name_of(CutRule rule);
std::optional<CutRule> cut_rule_named(std::string_view name);

/// A box that a rank holds.
struct Shard {
    int rank = 0;
    Box box;

    auto operator<=>(const Shard&) const = default;
};

struct DimensionCut {
    /// The mesh axes that cut this dimension, outermost first.
    std::vector<std::string> axes;
    /// Sizes of the parts that lie end to end in a fused dimension (Q, K and V), each cut on its own.
    std::vector<std::int64_t> fused_parts;

    auto operator<=>(const DimensionCut&) const = default;
};

/// Who holds what of a tensor: a rule over a mesh or, where no rule fits, listed shards. The default replicates.
struct Layout {
    /// Dimensions past the end are uncut. A mesh axis that no dimension names replicates.
    std::vector<DimensionCut> dimensions;
    CutRule cut = CutRule::Ceiling;
    /// If not empty, only these ranks (rising) take part: a pipeline stage, or a table's owner.
    std::vector<int> ranks;
    /// If not empty, the whole layout; the fields above are then unused.
    std::vector<Shard> listed;

    [[nodiscard]] bool is_listed() const { return !listed.empty(); }

    auto operator<=>(const Layout&) const = default;
};

/// Layouts are shared between leaves, so that work on one is done once. Never null.
using LayoutPtr = std::shared_ptr<const Layout>;

LayoutPtr replicated_layout();

/// The rule that cuts dimension d over the mesh axes `axes[d]`.
LayoutPtr layout_over(const std::vector<std::vector<std::string>>& axes, CutRule cut = CutRule::Ceiling);

/// Why `layout` cannot hold a tensor of `shape` on `mesh` with every element present, or nothing if it can.
/// The functions below need a layout that has passed.
std::optional<std::string> layout_fault(const Layout& layout, const Mesh& mesh, const Shape& shape);

/// Every rank's boxes, replicas and empty ones included; for a rule, by rank and then in local order.
std::vector<Shard> shards_of(const Layout& layout, const Mesh& mesh, const Shape& shape);

/// The boxes of one rank, in local order.
std::vector<Box> boxes_of_rank(const Layout& layout, const Mesh& mesh, const Shape& shape, int rank);

/// Each non-empty box once, under the lowest rank that holds it, in C order of the offsets.
std::vector<Shard> distinct_shards(const Layout& layout, const Mesh& mesh, const Shape& shape);

/// The dimensions that a rule names an axis for, or that a listed shard does not span.
std::vector<std::size_t> cut_dimensions(const Layout& layout, const Shape& shape);

/// "replicated", "dp,tp", "-,tp" (as `--shard` spells them), "on rank 3" or "4 shards on dim 0".
std::string describe(const Layout& layout, const Shape& shape);

} // namespace shardscope
