#pragma once

#include "core/formats/chunks/stored_source.hpp"

namespace shardscope {

/// The boxes in which one tensor was saved, each with the rank that saved it. Flat, as there can be millions.
class PieceList {
public:
    using Numbers = std::span<const std::int64_t>;

    PieceList() = default;
    explicit PieceList(std::size_t dimensions) : dimensions_(dimensions) {}

    /// Throws Corrupt for another number of dimensions, or a number that no tensor can have.
    void add(int rank, Numbers offset, Numbers shape);
    void set_rank(std::size_t piece, int rank) { numbers_[piece * stride()] = rank; }
    void reserve(std::size_t pieces) { numbers_.reserve(pieces * stride()); }

    [[nodiscard]] std::size_t size() const { return numbers_.size() / stride(); }
    [[nodiscard]] int rank(std::size_t piece) const { return static_cast<int>(numbers_[piece * stride()]); }
    [[nodiscard]] Numbers offset(std::size_t piece) const
    {
        return {numbers_.data() + piece * stride() + 1, dimensions_};
    }
    [[nodiscard]] Numbers shape(std::size_t piece) const { return {offset(piece).data() + dimensions_, dimensions_}; }
    [[nodiscard]] bool is_empty(std::size_t piece) const;
    [[nodiscard]] Box box(std::size_t piece) const;

    /// The smallest shape that holds every piece, for formats that do not record the whole.
    [[nodiscard]] Shape bounds() const;

    auto operator<=>(const PieceList&) const = default;

private:
    [[nodiscard]] std::size_t stride() const { return 1 + 2 * dimensions_; }

    std::size_t dimensions_ = 0;
    std::vector<std::int64_t> numbers_;
};

/// Whom the pieces of a tensor belong to.
enum class Holders : std::uint8_t {
    Listed,      ///< Each to its rank.
    UnlessWhole, ///< The same, but a tensor in one piece is replicated.
    EveryRank,   ///< All of them to every rank.
};

/// Adds tensors that were saved in pieces to a checkpoint. Tensors that are cut alike share one layout and one check.
class PieceJoiner {
public:
    /// Gets a position in the PieceList and that piece's type. As StoredTensor::open.
    using OpenPiece = std::function<Chunk(std::size_t piece, const TensorType& type)>;
    /// As StoredTensor::envelope, by a position in the PieceList.
    using EnvelopeOf = std::function<ByteSourcePtr(std::size_t piece)>;

    /// `builder` must outlive this, and have its mesh.
    explicit PieceJoiner(SourceBuilder& builder) : builder_(builder) {}

    /// `leaf` must have a type. Equal boxes are replicas, of which the first is read. A hole or an overlap is damage.
    void add(Leaf leaf, PieceList pieces, Holders holders, OpenPiece open, bool sequential = false,
             EnvelopeOf envelope = {});

private:
    struct Tiling;
    using Key = std::tuple<Shape, Holders, PieceList>;

    [[nodiscard]] Tiling tile(const Key& key) const;

    SourceBuilder& builder_;
    std::map<Key, std::shared_ptr<const Tiling>> tilings_;
};

} // namespace shardscope
