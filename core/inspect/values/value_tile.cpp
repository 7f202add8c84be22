#include "core/inspect/values/value_tile.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/inspect/numbers.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/text.hpp"

#include <cmath>
#include <set>

namespace shardscope {

bool ValueTile::holds(std::int64_t row, std::int64_t column) const
{
    return window.rows.contains(row) && window.columns.contains(column);
}

const std::byte* ValueTile::element(std::int64_t row, std::int64_t column) const
{
    return &bytes[((row - window.rows.first) * window.columns.count + column - window.columns.first) *
                  item_bytes(dtype)];
}

std::string ValueTile::text(std::int64_t row, std::int64_t column) const
{
    return format_element(dtype, element(row, column));
}

bool ValueTile::is_finite(std::int64_t row, std::int64_t column) const
{
    double number = 0;
    widen(dtype, element(row, column), 1, &number);
    return std::isfinite(number);
}

ValueTile read_tile(const LeafSlice& subject, const SliceWindow& window)
{
    const TensorReader reader(*subject.source, subject.position);
    Buffer scratch;
    TensorCursor cursor(reader, scratch);
    return read_tile(subject, window, cursor);
}

ValueTile read_tile(const LeafSlice& subject, const SliceWindow& window, TensorCursor& cursor)
{
    const Box box = subject.slice.box_of(window);
    require_box_within(subject.source->checkpoint(), subject.leaf(), box);
    ValueTile tile{subject.dtype(), window,
                   std::vector<std::byte>(window.element_count() * item_bytes(subject.dtype()))};
    Shape strides(box.dimensions(), 1);
    if (subject.slice.down) {
        strides[*subject.slice.down] = window.columns.count;
    }
    cursor.read(box, tile.bytes.data(), strides);
    return tile;
}

std::vector<ShardWindow> shards_in(const LeafSlice& subject, const SliceWindow& window)
{
    const auto shards = distinct_shards(*subject.leaf().layout, subject.source->checkpoint().mesh, subject.slice.shape);
    const Box box = subject.slice.box_of(window);
    std::vector<ShardWindow> parts;
    for (const Shard& shard : shards) {
        if (const auto part = intersect(shard.box, box); part && shards.size() > 1) {
            parts.push_back({shard.rank, subject.slice.window_of(*part)});
        }
    }
    return parts;
}

std::string describe_holders(std::span<const ShardWindow> shards, const SliceWindow& window)
{
    const auto meet = [](IndexRange a, IndexRange b) { return a.first < b.end() && b.first < a.end(); };
    std::set<std::int64_t> ranks;
    for (const ShardWindow& shard : shards) {
        if (meet(shard.window.rows, window.rows) && meet(shard.window.columns, window.columns)) {
            ranks.insert(shard.rank);
        }
    }
    if (ranks.empty()) {
        return {};
    }
    if (ranks.size() > 4) {
        return " · " + count_of(ranks.size(), "rank");
    }
    return (ranks.size() == 1 ? " · rank " : " · ranks ") + join(Shape(ranks.begin(), ranks.end()), ", ");
}

} // namespace shardscope
