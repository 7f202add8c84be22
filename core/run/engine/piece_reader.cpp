#include "core/run/engine/piece_reader.hpp"

#include "core/model/kernels/cast.hpp"
#include "core/model/kernels/strided_copy.hpp"
#include "core/model/slabs.hpp"
#include "core/plan/piece.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

std::vector<Box> target_boxes(const std::vector<Piece>& pieces)
{
    std::vector<Box> boxes(pieces.size());
    std::ranges::transform(pieces, boxes.begin(), &Piece::to);
    return boxes;
}

/// `strides` of the transposed array, by the source's dimensions.
Shape by_source_dimension(const Piece& piece, const Shape& strides)
{
    Shape result = strides;
    for (std::size_t d = 0; d < piece.axes.size(); ++d) {
        result[piece.axes[d]] = strides[d];
    }
    return result;
}

/// The elements in each of the runs that `part` has in the C order of `whole`.
std::int64_t run_length(const Shape& part, const Shape& whole)
{
    std::int64_t length = 1;
    for (std::size_t d = part.size(); d-- > 0;) {
        length *= part[d];
        if (part[d] != whole[d]) {
            break;
        }
    }
    return length;
}

} // namespace

PieceReader::PieceReader(std::span<const Source* const> sources, TensorType type, std::vector<Piece> pieces,
                         SharedReaders* shared, const std::optional<Box>& region)
    : type_(std::move(type)), pieces_(std::move(pieces)), index_(target_boxes(pieces_)), shared_(shared)
{
    std::map<LeafRef, std::int64_t> taken;
    for (const Piece& piece : pieces_) {
        if (!piece.is_fill) {
            const auto part = region ? intersect(*region, piece.to) : piece.to;
            taken[piece.origin] += part ? part->element_count() : 0;
        }
    }
    for (const auto& [origin, elements] : taken) {
        const Source& source = *sources[origin.source];
        const auto& saved = source.checkpoint().leaves.at(origin.leaf).type;
        if (shared != nullptr && saved && elements < element_count(saved->shape)) {
            readers_.emplace(origin, shared->take(source, origin));
            shared_elements_.emplace(origin, elements);
        } else {
            readers_.emplace(origin, std::make_shared<const TensorReader>(source, origin.leaf));
        }
    }
}

std::size_t PieceReader::widest_item_bytes() const
{
    std::size_t widest = item_bytes(type_.dtype);
    for (const auto& [origin, reader] : readers_) {
        widest = std::max(widest, item_bytes(reader->type().dtype));
    }
    return widest;
}

std::size_t PieceReader::fan_in(const Box& box) const
{
    std::size_t chunks = 0;
    for (const std::size_t i : index_.overlapping(box)) {
        const Piece& piece = pieces_[i];
        for (const Box& from : piece.is_fill ? std::vector<Box>{} : source_boxes(piece, *intersect(box, piece.to))) {
            if (!piece.axes.empty() || reader_of(piece).is_transposed(from)) {
                return SIZE_MAX;
            }
            chunks += reader_of(piece).chunks().overlapping(from).size();
        }
    }
    return chunks;
}

std::optional<std::int64_t> PieceReader::seam_from(std::int64_t wanted) const
{
    if (type_.shape.empty() ||
        std::ranges::none_of(readers_, [](const auto& entry) { return entry.second->is_sequential(); })) {
        return std::nullopt;
    }
    Box row = Box::whole(type_.shape);
    row.shape[0] = 1;
    for (std::int64_t seam = wanted; seam < type_.shape[0];) {
        row.offset[0] = seam - 1;
        for (const std::size_t i : index_.overlapping(row)) {
            const Piece& piece = pieces_[i];
            if (!is_plain(piece)) {
                seam = std::max(seam, piece.to.end(0));
                continue;
            }
            const BoxIndex& chunks = reader_of(piece).chunks();
            for (const std::size_t chunk : chunks.overlapping(source_boxes(piece, *intersect(row, piece.to)).front())) {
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

void PieceReader::forecast(const Box& box, ReadForecast& out) const
{
    for (const std::size_t i : index_.overlapping(box)) {
        const Piece& piece = pieces_[i];
        for (const Box& from : piece.is_fill ? std::vector<Box>{} : source_boxes(piece, *intersect(box, piece.to))) {
            reader_of(piece).forecast(from, out);
        }
    }
}

void PieceReader::finish() const
{
    for (const auto& [origin, reader] : readers_) {
        if (const auto part = shared_elements_.find(origin); part != shared_elements_.end()) {
            shared_->give_back(origin, part->second);
        } else {
            reader->finish();
        }
    }
}

Surprises PieceReader::take_surprises() const
{
    Surprises all{.overflows = overflows_.exchange(0)};
    for (const auto& [origin, reader] : readers_) {
        all += reader->take_surprises();
    }
    return all;
}

bool PieceReader::lacked_checksum() const
{
    return std::ranges::any_of(readers_, [](const auto& entry) { return entry.second->lacked_checksum(); });
}

PieceReader::Cursor::Cursor(const PieceReader& reader, WorkerMemory& memory, std::size_t cache_bytes)
    : reader_(reader), memory_(memory), cache_bytes_(cache_bytes)
{
}

void PieceReader::Cursor::read(const Box& slab, std::span<std::byte> out)
{
    const auto hits = reader_.index_.overlapping(slab);
    std::erase_if(cursors_, [&](const auto& entry) { return !std::ranges::binary_search(hits, entry.first); });
    const Shape strides = dense_strides(slab.shape);
    const std::size_t item = item_bytes(reader_.type_.dtype);
    for (const std::size_t i : hits) {
        const Piece& piece = reader_.pieces_[i];
        const Box part = *intersect(slab, piece.to);
        std::byte* const place = &out[slab.position_of(part.offset) * item];
        if (piece.is_fill) {
            constexpr std::array<std::byte, 16> zero{};
            copy_strided(part.shape, item, zero.data(), Shape(strides.size(), 0), place, strides);
            continue;
        }
        const TensorReader& source = reader_.reader_of(piece);
        TensorCursor& cursor =
            cursors_.try_emplace(i, source, memory_.scratch, cache_bytes_ / hits.size()).first->second;
        if (source.type().dtype == reader_.type_.dtype && transposed_shape(piece) == piece.to.shape) {
            cursor.read(source_boxes(piece, part).front(), place, by_source_dimension(piece, strides));
        } else if (is_one_run(part.shape, slab.shape)) {
            read_dense(piece, cursor, part, place);
        } else {
            std::byte* const dense = memory_.regrouped.take(part.element_count() * item).data();
            read_dense(piece, cursor, part, dense);
            copy_box(part, item, dense, part, out.data(), slab);
        }
    }
}

void PieceReader::Cursor::read_dense(const Piece& piece, TensorCursor& cursor, const Box& part, std::byte* out)
{
    const DType saved = reader_.reader_of(piece).type().dtype;
    const DType wanted = reader_.type_.dtype;
    std::byte* const uncast =
        saved == wanted ? out : memory_.uncast.take(part.element_count() * item_bytes(saved)).data();
    std::byte* next = uncast;
    SlabWalker runs(part, transposed_shape(piece) == piece.to.shape ? part.element_count()
                                                                    : run_length(part.shape, piece.to.shape));
    while (const auto run = runs.next()) {
        for (const Box& box : source_boxes(piece, *run)) {
            const Shape strides = dense_strides(transposed_shape({.from = box, .axes = piece.axes}));
            cursor.read(box, next, by_source_dimension(piece, strides));
            next += box.element_count() * item_bytes(saved);
        }
    }
    if (saved != wanted) {
        reader_.overflows_ += cast_elements(saved, wanted, uncast, out, part.element_count());
    }
}

} // namespace shardscope
