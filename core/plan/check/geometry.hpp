#pragma once

#include "core/model/layout_pool.hpp"
#include "core/plan/check/holdings.hpp"
#include "core/plan/plan.hpp"

namespace shardscope::check {

/// Proves where elements go. If the saved shards cover a source leaf once, the pieces cover the target leaf once, and
/// the target's shards do too, then so do the transfers between them, which therefore need not be listed.
class GeometryProof {
public:
    /// Problems are added to `problems`. All must outlive this.
    GeometryProof(const Checkpoint& target, std::span<const Checkpoint* const> sources, std::vector<Problem>& problems);

    /// For a leaf with a valid type. `pieces`, whose origins exist, are null for a Placeholder.
    void prove(const Leaf& leaf, const std::vector<Piece>* pieces);

    [[nodiscard]] std::vector<std::uint64_t> rank_bytes() const;

private:
    void prove_source(const Leaf& leaf, const Piece& piece);
    void report(const Leaf& leaf, const Miscount& miscount, std::string_view gap, std::string_view overlap);

    const Checkpoint& target_;
    std::span<const Checkpoint* const> sources_;
    std::vector<Problem>& problems_;
    LayoutMemo<Holdings> target_holdings_;
    std::vector<LayoutMemo<Holdings>> source_holdings_;
    /// The summed element sizes of the leaves that share each Holdings.
    std::map<const Holdings*, std::uint64_t> item_bytes_;
    std::vector<std::uint64_t> own_bytes_;
};

} // namespace shardscope::check
