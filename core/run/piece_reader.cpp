#include "core/run/piece_reader.hpp"

#include <algorithm>

namespace shardscope {
namespace {

std::vector<Box> target_boxes(const std::vector<Piece>& pieces)
{
    std::vector<Box> boxes(pieces.size());
    std::ranges::transform(pieces, boxes.begin(), &Piece::to);
    return boxes;
}

/// The source box of `part`, which lies within piece.to.
Box source_box(const Piece& piece, Box part)
{
    for (std::size_t d = 0; d < part.dimensions(); ++d) {
        part.offset[d] += piece.from.offset[d] - piece.to.offset[d];
    }
    return part;
}

} // namespace

PieceReader::PieceReader(std::span<const Source* const> sources, TensorType type, std::vector<Piece> pieces)
    : type_(std::move(type)), pieces_(std::move(pieces)), index_(target_boxes(pieces_))
{
    for (const Piece& piece : pieces_) {
        readers_.try_emplace(piece.origin, *sources[piece.origin.source], piece.origin.leaf);
    }
}

std::size_t PieceReader::fan_in(const Box& box) const
{
    std::size_t chunks = 0;
    for (const std::size_t i : index_.overlapping(box)) {
        const Piece& piece = pieces_[i];
        const Box from = source_box(piece, *intersect(box, piece.to));
        if (reader_of(piece).is_transposed(from)) {
            return SIZE_MAX;
        }
        chunks += reader_of(piece).chunks().overlapping(from).size();
    }
    return chunks;
}

std::optional<std::int64_t> PieceReader::seam_from(std::int64_t wanted) const
{
    if (type_.shape.empty() ||
        std::ranges::none_of(readers_, [](const auto& entry) { return entry.second.is_sequential(); })) {
        return std::nullopt;
    }
    Box row = Box::whole(type_.shape);
    row.shape[0] = 1;
    for (std::int64_t seam = wanted; seam < type_.shape[0];) {
        row.offset[0] = seam - 1;
        for (const std::size_t i : index_.overlapping(row)) {
            const Piece& piece = pieces_[i];
            const BoxIndex& chunks = reader_of(piece).chunks();
            for (const std::size_t chunk : chunks.overlapping(source_box(piece, *intersect(row, piece.to)))) {
                seam = std::max(seam, std::min(piece.to.end(0), chunks.boxes()[chunk].end(0) - piece.from.offset[0] +
                                                                    piece.to.offset[0]));
            }
        }
        if (seam == row.end(0)) {
            return seam;
        }
    }
    return type_.shape[0];
}

void PieceReader::finish() const
{
    for (const auto& [origin, reader] : readers_) {
        reader.finish();
    }
}

PieceReader::Cursor::Cursor(const PieceReader& reader, Buffer& scratch, std::size_t cache_bytes)
    : reader_(reader), scratch_(scratch), cache_bytes_(cache_bytes)
{
}

void PieceReader::Cursor::read(const Box& slab, std::span<std::byte> out)
{
    const auto hits = reader_.index_.overlapping(slab);
    std::erase_if(cursors_, [&](const auto& entry) { return !std::ranges::binary_search(hits, entry.first); });
    const Shape strides = dense_strides(slab.shape);
    for (const std::size_t i : hits) {
        const Piece& piece = reader_.pieces_[i];
        const Box part = *intersect(slab, piece.to);
        TensorCursor& cursor =
            cursors_.try_emplace(i, reader_.reader_of(piece), scratch_, cache_bytes_ / hits.size()).first->second;
        cursor.read(source_box(piece, part), &out[slab.position_of(part.offset) * item_bytes(reader_.type_.dtype)],
                    strides);
    }
}

} // namespace shardscope
