#pragma once

#include "core/formats/tensor_reader.hpp"
#include "core/plan/plan.hpp"

namespace shardscope {

/// Reads a target leaf that is made of pieces. Shared by threads, each with its own Cursor.
class PieceReader {
public:
    PieceReader(std::span<const Source* const> sources, TensorType type, std::vector<Piece> pieces);

    /// How many chunks `box` is gathered from; the largest number there is, if one of them is transposed.
    [[nodiscard]] std::size_t fan_in(const Box& box) const;

    /// The first position from `wanted` at which the tensor can be cut on dimension 0 without parting a chunk that
    /// has to be read from its start. Nothing if no chunk has to be.
    [[nodiscard]] std::optional<std::int64_t> seam_from(std::int64_t wanted) const;

    /// As TensorReader::finish.
    void finish() const;

    class Cursor {
    public:
        Cursor(const PieceReader& reader, Buffer& scratch, std::size_t cache_bytes);

        /// `slab` is one run of the target's C order.
        void read(const Box& slab, std::span<std::byte> out);

    private:
        const PieceReader& reader_;
        Buffer& scratch_;
        std::size_t cache_bytes_;
        std::map<std::size_t, TensorCursor> cursors_;
    };

private:
    [[nodiscard]] const TensorReader& reader_of(const Piece& piece) const { return readers_.at(piece.origin); }

    TensorType type_;
    std::vector<Piece> pieces_;
    BoxIndex index_;
    std::map<LeafRef, TensorReader> readers_;
};

} // namespace shardscope
