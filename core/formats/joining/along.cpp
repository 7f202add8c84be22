#include "core/formats/joining/along.hpp"

#include "core/formats/chunks/chunk_read.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope::ranks {
namespace {

/// The shards that cutting the parts by `cut` gives, if they are of the pieces' sizes.
std::optional<Layout> cut_from_parts(const Checkpoint& checkpoint, const Pieces& pieces, const Shape& whole,
                                     std::size_t axis, const Shape& parts, CutRule cut)
{
    const Mesh mesh = Mesh::unnamed(static_cast<int>(pieces.size()));
    Layout rule{std::vector<DimensionCut>(axis + 1), cut};
    rule.dimensions[axis] = {{""}, parts};
    if (const auto fault = layout_fault(rule, mesh, whole)) {
        throw Error(ErrorKind::Usage, *fault);
    }
    Layout layout;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
        const Leaf& piece = checkpoint.leaves[pieces[i]];
        std::int64_t size = 0;
        for (Box& box : boxes_of_rank(rule, mesh, whole, static_cast<int>(i))) {
            size += box.shape[axis];
            layout.listed.push_back({*piece.rank, std::move(box)});
        }
        if (size != piece.type->shape[axis]) {
            return std::nullopt;
        }
    }
    return layout;
}

} // namespace

Layout layout_along(const Checkpoint& checkpoint, const Pieces& pieces, std::size_t axis, const Shape& fused_parts)
{
    Layout layout;
    Shape whole = checkpoint.leaves[pieces.front()].type->shape;
    whole[axis] = 0;
    for (const std::size_t i : pieces) {
        Box box = Box::whole(checkpoint.leaves[i].type->shape);
        box.offset[axis] = whole[axis];
        whole[axis] = box.end(axis);
        layout.listed.push_back({*checkpoint.leaves[i].rank, std::move(box)});
    }
    if (fused_parts.empty()) {
        return layout;
    }
    const auto ceiling = cut_from_parts(checkpoint, pieces, whole, axis, fused_parts, CutRule::Ceiling);
    const auto balanced = cut_from_parts(checkpoint, pieces, whole, axis, fused_parts, CutRule::Balanced);
    if ((!ceiling && !balanced) || (ceiling && balanced && ceiling != balanced)) {
        fail(ErrorKind::Usage, "the sizes of its pieces do not tell how the fused parts {} were cut",
             join(fused_parts, ","));
    }
    return ceiling ? *ceiling : *balanced;
}

StoredTensor stored_along(const Source& source, const Pieces& pieces, const Layout& layout, std::size_t axis)
{
    /// A box of the whole: the chunk of a piece that it is, from `skipped` along the axis.
    struct Origin {
        std::shared_ptr<const StoredTensor> piece;
        std::size_t chunk;
        std::int64_t skipped;
    };
    std::vector<Origin> origins;
    StoredTensor whole;
    auto shard = layout.listed.begin();
    for (const std::size_t position : pieces) {
        const Leaf& leaf = source.checkpoint().leaves[position];
        const auto piece =
            std::make_shared<const StoredTensor>(leaf.size_bytes() > 0 ? source.stored(position) : StoredTensor{});
        whole.sequential = whole.sequential || piece->sequential;
        Box run = Box::whole(leaf.type->shape);
        for (; shard != layout.listed.end() && shard->rank == leaf.rank; run.offset[axis] += shard++->box.shape[axis]) {
            run.shape = shard->box.shape;
            for (std::size_t i = 0; i < piece->boxes.size(); ++i) {
                if (auto part = intersect(piece->boxes[i], run)) {
                    origins.push_back({piece, i, part->offset[axis] - piece->boxes[i].offset[axis]});
                    part->offset[axis] += shard->box.offset[axis] - run.offset[axis];
                    whole.boxes.push_back(*std::move(part));
                }
            }
        }
    }
    const std::size_t item = item_bytes(source.checkpoint().leaves[pieces.front()].type->dtype);
    whole.open = [origins = std::move(origins), axis, item](std::size_t i) {
        const auto& [piece, position, skipped] = origins[i];
        Chunk chunk = piece->open(position);
        if (chunk.strides.empty()) {
            chunk.strides = dense_strides(piece->boxes[position].shape);
        }
        require_chunk_fits(chunk, piece->boxes[position].shape, item);
        chunk.offset_bytes += skipped * chunk.strides[axis] * item;
        return chunk;
    };
    return whole;
}

} // namespace shardscope::ranks
