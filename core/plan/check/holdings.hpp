#pragma once

#include "core/model/layout.hpp"
#include "core/plan/check/cover.hpp"

namespace shardscope::check {

/// What the ranks hold of one shape under one layout, worked out without the model's own cutting code.
struct Holdings {
    /// If not empty, why the layout means nothing for this shape and mesh; the rest is then empty.
    std::string nonsense;
    /// Where the distinct shards fail to cover the tensor exactly once.
    std::vector<Miscount> miscounts;
    /// Each rank that holds any, and how many elements.
    std::vector<std::pair<int, std::int64_t>> elements;
};

Holdings holdings_of(const Layout& layout, const Mesh& mesh, const Shape& shape);

/// Each shard's part of `box`, by rising rank, with replicas left out. The layout is not nonsense.
std::vector<Shard> holders_of(const Layout& layout, const Mesh& mesh, const Shape& shape, const Box& box);

} // namespace shardscope::check
