#pragma once

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/source.hpp"
#include "core/model/box_index.hpp"
#include "core/model/error.hpp"
#include "core/model/kernels/buffer.hpp"

#include <atomic>
#include <mutex>

namespace shardscope {

/// "cannot read 'w': `reason`"
class UnreadableLeaf : public Error {
public:
    UnreadableLeaf(const Leaf& leaf, const Message& reason, ErrorKind kind = ErrorKind::Corrupt);

    [[nodiscard]] const Message& reason() const { return reason_; }

private:
    Message reason_;
};

/// The error's message, without the name of the leaf that could not be read.
const Message& reason_of(const Error& error);

/// The leaf at that position. Throws as Source::read does for a Placeholder, a value and a damaged leaf.
const Leaf& require_readable(const Checkpoint& checkpoint, std::size_t position);

/// Reads boxes of one leaf of any format. Shared by threads, each with its own TensorCursor. Errors name the leaf.
class TensorReader {
public:
    enum class Checks : bool {
        Own,
        /// Other processes read other parts, so chunks that are read in part are left to leave_owed().
        Shared,
    };

    /// Throws unless the leaf has readable data. `source` must outlive this.
    TensorReader(const Source& source, std::size_t leaf, Checks checks = Checks::Own);

    /// `base` as `view`, which must be a SplitShape of it. Finishing `base` covers what this reads.
    TensorReader(const std::shared_ptr<const TensorReader>& base, const Shape& view);

    /// The elements of `like` as `computer` gives them.
    TensorReader(const TensorReader& like, std::shared_ptr<const TensorComputer> computer);

    [[nodiscard]] const TensorType& type() const { return type_; }
    [[nodiscard]] const BoxIndex& chunks() const { return index_; }
    [[nodiscard]] bool is_sequential() const { return stored_.sequential; }

    /// Whether the chunks under `box` are stored in another axis order, so that thin slabs would mean tiny reads.
    [[nodiscard]] bool is_transposed(const Box& box) const;

    /// The dimensions, from the slowest to the fastest in the first chunk under `box`.
    [[nodiscard]] std::vector<std::size_t> stored_order(const Box& box) const;

    /// As read_cost_bytes, from the first chunk under `box`.
    [[nodiscard]] double cost_bytes(const Box& box) const;

    /// Adds what reading `box` would fetch from distant stores. A fault of the data is left for that read to report.
    void forecast(const Box& box, ReadForecast& out) const;

    /// Completes the checksums that cover whole chunks, for every chunk that was read from. Call it after reading
    /// all that is wanted of a tensor, and before trusting it.
    void finish() const;

    /// finish(), but for the chunks that were read in part, which it gives. Some process must check_chunk() each.
    [[nodiscard]] std::vector<std::size_t> leave_owed() const;
    void check_chunk(std::size_t i) const;

    /// Whether a chunk that was read from has Chunk::lacks_checksum.
    [[nodiscard]] bool lacked_checksum() const;
    /// What computing it has met since the last call.
    [[nodiscard]] Surprises take_surprises() const
    {
        return stored_.computer ? stored_.computer->take_surprises() : Surprises{};
    }

private:
    friend class TensorCursor;

    struct Use {
        std::atomic<std::int64_t> elements = 0;
        std::atomic<bool> was_unchecked = false;
    };

    struct OpenChunk : Chunk {
        /// Of the saved chunk, which a view may see as several.
        std::shared_ptr<Use> use;
    };

    const OpenChunk& chunk(std::size_t i) const;
    [[nodiscard]] OpenChunk open_chunk(std::size_t i) const;
    [[nodiscard]] bool is_open(std::size_t i) const;
    [[nodiscard]] bool is_read_whole(std::size_t i, const OpenChunk& opened) const;
    /// What `part` of chunk `i` is read from.
    [[nodiscard]] const ByteSource& bytes_for(std::size_t i, const OpenChunk& opened, const Box& part) const;
    [[nodiscard]] Shape strides_under(const Box& box) const;
    void forecast_chunk(std::size_t i, const Box& box, ReadForecast& out) const;
    template <typename Body>
    auto naming_leaf(const Body& body) const;

    const Source& source_;
    const Leaf& leaf_;
    TensorType type_;
    Checks checks_ = Checks::Own;
    /// Of a view: what it views, and for each of its own boxes the chunk of that.
    std::shared_ptr<const TensorReader> base_;
    std::vector<std::size_t> base_chunks_;
    StoredTensor stored_;
    BoxIndex index_;
    mutable std::mutex mutex_;
    mutable std::map<std::size_t, OpenChunk> opened_;
};

/// One thread's way through a tensor. Boxes that follow each other in C order are cheapest.
class TensorCursor {
public:
    static constexpr std::size_t default_cache_bytes = std::size_t{16} << 20U;

    /// `scratch` may be shared by the cursors of one thread. `cache_bytes` caps what is kept between reads to save
    /// short re-reads.
    TensorCursor(const TensorReader& reader, Buffer& scratch, std::size_t cache_bytes = default_cache_bytes);

    /// Fills `out` with `box` in C order. Throws Usage if the box or the buffer does not fit.
    void read(const Box& box, std::span<std::byte> out);

    /// The same into a larger or permuted array, whose strides count elements. `box` must lie within the tensor.
    void read(const Box& box, std::byte* out, const Shape& out_strides);

private:
    void compute(const Box& box, std::byte* out, const Shape& out_strides);

    const TensorReader& reader_;
    Buffer& scratch_;
    std::size_t cache_bytes_;
    std::map<std::size_t, std::unique_ptr<ByteSource>> cursors_;
    std::unique_ptr<TensorComputer::Cursor> computing_;
};

/// Throws Usage, naming the leaf, unless `box` lies within it.
void require_box_within(const Checkpoint& checkpoint, const Leaf& leaf, const Box& box);

} // namespace shardscope
