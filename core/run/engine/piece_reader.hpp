#pragma once

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/plan/plan.hpp"
#include "core/run/engine/shared_readers.hpp"
#include "core/run/engine/workers.hpp"

namespace shardscope {

/// Reads a target leaf that is made of pieces, casting them to its dtype. Shared by threads, each with its own Cursor.
class PieceReader {
public:
    /// If `shared` is given, it reads the saved tensors that the pieces take only a part of, and checks those.
    /// `region` is all that will be read, if that is not the whole.
    PieceReader(std::span<const Source* const> sources, TensorType type, std::vector<Piece> pieces,
                SharedReaders* shared = nullptr, const std::optional<Box>& region = {});

    /// The size of the widest element that passes through, before or after a cast.
    [[nodiscard]] std::size_t widest_item_bytes() const;

    /// How many chunks `box` is gathered from, or SIZE_MAX if it is transposed on the way, which takes the widest
    /// slabs.
    [[nodiscard]] std::size_t fan_in(const Box& box) const;

    /// Where to cut the tensor on dimension 0 so that two threads can share it. A compressed chunk can only be read
    /// from its start, so a cut through one would decode it twice. This gives the first row from `wanted` on that lies
    /// in no such chunk together with the row before it: with chunks of 100 rows, 130 gives 200. Nothing if any cut
    /// will do.
    [[nodiscard]] std::optional<std::int64_t> seam_from(std::int64_t wanted) const;

    /// As TensorReader::forecast.
    void forecast(const Box& box, ReadForecast& out) const;
    /// As TensorReader::finish.
    void finish() const;
    /// As TensorReader::lacked_checksum.
    [[nodiscard]] bool lacked_checksum() const;

    /// What casts and arithmetic have met since the last call.
    [[nodiscard]] Surprises take_surprises() const;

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
    [[nodiscard]] const TensorReader& reader_of(const Piece& piece) const { return *readers_.at(piece.origin); }

    TensorType type_;
    std::vector<Piece> pieces_;
    BoxIndex index_;
    std::map<LeafRef, std::shared_ptr<const TensorReader>> readers_;
    SharedReaders* shared_;
    /// For each reader that came from there, the elements that are read with it.
    std::map<LeafRef, std::int64_t> shared_elements_;
    mutable std::atomic<std::uint64_t> overflows_ = 0;
};

} // namespace shardscope
