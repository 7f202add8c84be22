#pragma once

#include "core/inspect/values/value_slice.hpp"

namespace shardscope {

class TensorCursor;

/// The elements of a window that is small enough to hold, row by row.
struct ValueTile {
    DType dtype = DType::Float32;
    SliceWindow window;
    std::vector<std::byte> bytes;

    /// Rows and columns are the slice's.
    [[nodiscard]] bool holds(std::int64_t row, std::int64_t column) const;
    [[nodiscard]] const std::byte* element(std::int64_t row, std::int64_t column) const;
    [[nodiscard]] std::string text(std::int64_t row, std::int64_t column) const;
    [[nodiscard]] bool is_finite(std::int64_t row, std::int64_t column) const;
};

ValueTile read_tile(const LeafSlice& subject, const SliceWindow& window);
ValueTile read_tile(const LeafSlice& subject, const SliceWindow& window, TensorCursor& cursor);

/// The part of a slice that one rank holds. Replicas stand once, under the lowest rank.
struct ShardWindow {
    int rank = 0;
    SliceWindow window;
};

/// The parts of shards that lie in `window`. None unless the tensor is cut.
std::vector<ShardWindow> shards_in(const LeafSlice& subject, const SliceWindow& window);

/// " · rank 3" or " · ranks 0, 1" for the shards that meet `window`, or nothing.
std::string describe_holders(std::span<const ShardWindow> shards, const SliceWindow& window);

} // namespace shardscope
