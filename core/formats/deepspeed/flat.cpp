#include "core/formats/deepspeed/flat.hpp"

#include "core/model/error.hpp"

#include "core/formats/torch/tensors.hpp"
#include "core/model/damage.hpp"
#include "core/model/slabs.hpp"

#include <algorithm>

namespace shardscope::deepspeed {
namespace {

/// Gives `rank` the C-order positions [begin, end), which it stores from `start` on.
void add_run(Cut& cut, const Shape& shape, int rank, std::int64_t begin, std::int64_t end, std::int64_t start)
{
    for (const Box& box : boxes_of_flat_range(shape, begin, end)) {
        cut.pieces.add(rank, box.offset, box.shape);
        cut.starts.push_back(start);
        start += box.element_count();
    }
}

} // namespace

std::optional<Partition> partition_in(torch::SavedFile& file, pickle::Node node)
{
    auto tensor = torch::dense_tensor(file, node);
    if (!tensor || tensor->saved.type.shape.size() != 1) {
        return std::nullopt;
    }
    auto& [type, chunk, sequential] = tensor->saved;
    return Partition{type.dtype, type.shape[0], std::move(chunk), sequential, std::move(tensor->damage)};
}

Placement place_in_concatenation(const Shape& shape, std::int64_t begin, const std::vector<std::int64_t>& ends)
{
    Cut cut{.pieces = PieceList(shape.size())};
    const std::int64_t end = begin + element_count(shape);
    for (std::int64_t at = begin; at < end;) {
        const auto holder = std::ranges::upper_bound(ends, at);
        const std::int64_t run_end = std::min(end, *holder);
        add_run(cut, shape, static_cast<int>(holder - ends.begin()), at - begin, run_end - begin,
                at - (holder == ends.begin() ? 0 : *(holder - 1)));
        at = run_end;
    }
    return {shape, std::make_shared<const Cut>(std::move(cut))};
}

std::int64_t EvenCuts::run_length(const Shape& shape) const
{
    return (element_count(shape) + ranks_ - 1) / ranks_;
}

Placement EvenCuts::place(const Shape& shape, std::int64_t base)
{
    std::shared_ptr<const Cut>& known = cuts_[shape];
    if (!known) {
        Cut cut{.pieces = PieceList(shape.size())};
        const std::int64_t count = element_count(shape);
        const std::int64_t length = run_length(shape);
        for (int rank = 0; rank * length < count; ++rank) {
            add_run(cut, shape, rank, rank * length, std::min((rank + 1) * length, count), 0);
        }
        known = std::make_shared<const Cut>(std::move(cut));
    }
    return {shape, known, base};
}

void add_placed(PieceJoiner& joiner, Leaf leaf, const Placement& placement, const FlatBufferPtr& buffer)
{
    PieceList pieces = placement.cut->pieces;
    leaf.type = TensorType{buffer->front().dtype, placement.shape};
    bool sequential = false;
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
        const Partition& partition = (*buffer)[pieces.rank(piece)];
        sequential = sequential || partition.sequential;
        mark_damaged(leaf, partition.damage);
        pieces.set_rank(piece, partition.rank.value_or(pieces.rank(piece)));
    }
    const auto open = [cut = placement.cut, base = placement.base, buffer](std::size_t piece, const TensorType& type) {
        const Partition& partition = (*buffer)[cut->pieces.rank(piece)];
        require_undamaged(partition.damage);
        Chunk chunk = partition.chunk;
        const std::int64_t step = chunk.strides.front();
        chunk.offset_bytes += (base + cut->starts[piece]) * step * item_bytes(type.dtype);
        chunk.strides = dense_strides(type.shape);
        for (std::int64_t& stride : chunk.strides) {
            stride *= step;
        }
        return chunk;
    };
    const bool has_peers = buffer->size() > 1 || buffer->front().rank;
    joiner.add(std::move(leaf), std::move(pieces), has_peers ? Holders::Listed : Holders::UnlessWhole, open,
               sequential);
}

} // namespace shardscope::deepspeed
