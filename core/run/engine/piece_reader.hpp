#pragma once

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/plan/plan.hpp"
#include "core/run/engine/workers.hpp"

namespace shardscope {

/// Reads a target leaf that is made of pieces, casting them to its dtype. Shared by threads, each with its own Cursor.
class PieceReader {
public:
    PieceReader(std::span<const Source* const> sources, TensorType type, std::vector<Piece> pieces);

    /// Of the widest element that passes through, before or after a cast.
    [[nodiscard]] std::size_t widest_item_bytes() const;

    /// How many chunks `box` is gathered from; the largest number there is, if it is gathered across their rows.
    [[nodiscard]] std::size_t fan_in(const Box& box) const;

    /// The first position from `wanted` at which the tensor can be cut on dimension 0 without parting a chunk that
    /// has to be read from its start. Nothing if no chunk has to be.
    [[nodiscard]] std::optional<std::int64_t> seam_from(std::int64_t wanted) const;

    /// As TensorReader::finish.
    void finish() const;

    /// Values that casts have found too large so far.
    [[nodiscard]] std::uint64_t overflows() const { return overflows_; }

    class Cursor {
    public:
        /// It uses every buffer of `memory` but the slab, during read().
        Cursor(const PieceReader& reader, WorkerMemory& memory, std::size_t cache_bytes);

        /// Fills `out` with any box of the target, in C order.
        void read(const Box& slab, std::span<std::byte> out);

    private:
        void read_dense(const Piece& piece, TensorCursor& cursor, const Box& part, std::byte* out);

        const PieceReader& reader_;
        WorkerMemory& memory_;
        std::size_t cache_bytes_;
        std::map<std::size_t, TensorCursor> cursors_;
    };

private:
    [[nodiscard]] const TensorReader& reader_of(const Piece& piece) const { return readers_.at(piece.origin); }

    TensorType type_;
    std::vector<Piece> pieces_;
    BoxIndex index_;
    std::map<LeafRef, TensorReader> readers_;
    mutable std::atomic<std::uint64_t> overflows_ = 0;
};

} // namespace shardscope
