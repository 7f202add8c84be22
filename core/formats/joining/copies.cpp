#include "core/formats/joining/copies.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/fail.hpp"
#include "core/model/slabs.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <cstring>
#include <deque>

namespace shardscope::ranks {
namespace {

constexpr std::int64_t max_block_bytes = std::int64_t{512} << 10U;
constexpr std::size_t max_ranks_named = 16;

/// The largest box that starts at the C-order position `first` and is a run of at most `most` elements.
Box run_at(const Shape& shape, std::int64_t first, std::int64_t most)
{
    Box box{Shape(shape.size()), Shape(shape.size(), 1)};
    bool grows = true;
    for (std::size_t d = shape.size(); d-- > 0;) {
        box.offset[d] = first % shape[d];
        first /= shape[d];
        if (grows) {
            box.shape[d] = std::min(shape[d] - box.offset[d], most);
            grows = box.shape[d] == shape[d];
            most /= shape[d];
        }
    }
    return box;
}

struct Readers {
    SourcePtr source;
    /// A reader for each rank's copy, by rank.
    std::deque<TensorReader> copies;
};

/// One thread's cursors over all the copies.
class Comparison {
public:
    explicit Comparison(const Readers& readers) : readers_(readers)
    {
        for (const TensorReader& copy : readers.copies) {
            cursors_.emplace_back(copy, scratch_, TensorCursor::default_cache_bytes / 4 / readers.copies.size());
        }
    }

    void read(std::uint64_t offset_bytes, std::span<std::byte> out)
    {
        const TensorType& type = readers_.copies.front().type();
        const auto item = static_cast<std::int64_t>(item_bytes(type.dtype));
        for (std::int64_t first = static_cast<std::int64_t>(offset_bytes) / item; !out.empty();) {
            const Box box = run_at(type.shape, first, std::min(std::ssize(out), max_block_bytes) / item);
            const std::size_t size = box.element_count() * item;
            read_box(box, out.first(size));
            first += box.element_count();
            out = out.subspan(size);
        }
    }

private:
    void read_box(const Box& box, std::span<std::byte> out)
    {
        cursors_.front().read(box, out);
        const std::span<std::byte> other = other_.take(out.size());
        std::vector<std::int64_t> differing;
        for (std::size_t rank = 1; rank < cursors_.size() && differing.size() < max_ranks_named; ++rank) {
            cursors_[rank].read(box, other);
            if (std::memcmp(out.data(), other.data(), out.size()) != 0) {
                differing.push_back(static_cast<std::int64_t>(rank));
            }
        }
        if (!differing.empty()) {
            fail(ErrorKind::Corrupt,
                 "{}: it is merged as replicated, but {} {} from rank 0; give the dimension that it is cut on",
                 readers_.source->checkpoint().location, differing.size() == 1 ? "rank" : "ranks",
                 shardscope::join(differing, ", ") + (differing.size() == 1 ? " differs" : " differ"));
        }
    }

    const Readers& readers_;
    Buffer scratch_;
    Buffer other_;
    std::deque<TensorCursor> cursors_;
};

class Copies final : public ByteSource {
public:
    Copies(std::shared_ptr<const Readers> readers, bool is_cursor)
        : readers_(std::move(readers)), kept_(is_cursor ? std::make_unique<Comparison>(*readers_) : nullptr)
    {
    }

    [[nodiscard]] Message name() const override { return readers_->source->checkpoint().location; }
    [[nodiscard]] std::uint64_t size_bytes() const override
    {
        const TensorType& type = readers_->copies.front().type();
        return element_count(type.shape) * item_bytes(type.dtype);
    }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        require_range(offset_bytes, out.size());
        if (kept_) {
            kept_->read(offset_bytes, out);
        } else {
            Comparison(*readers_).read(offset_bytes, out);
        }
    }

    [[nodiscard]] std::unique_ptr<ByteSource> open_cursor() const override
    {
        return std::make_unique<Copies>(readers_, true);
    }

    void forecast(std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const override
    {
        const TensorType& type = readers_->copies.front().type();
        const std::size_t item = item_bytes(type.dtype);
        for (const Box& box : boxes_of_flat_range(type.shape, static_cast<std::int64_t>(offset_bytes / item),
                                                  static_cast<std::int64_t>((offset_bytes + size_bytes) / item))) {
            for (const TensorReader& copy : readers_->copies) {
                copy.forecast(box, out);
            }
        }
    }

    void check_whole() const override { std::ranges::for_each(readers_->copies, &TensorReader::finish); }

private:
    std::shared_ptr<const Readers> readers_;
    std::unique_ptr<Comparison> kept_;
};

} // namespace

ByteSourcePtr compared_copies(SourcePtr source, const Pieces& copies)
{
    const auto readers = std::make_shared<Readers>();
    readers->source = std::move(source);
    for (const std::size_t leaf : copies) {
        readers->copies.emplace_back(*readers->source, leaf);
    }
    return std::make_shared<Copies>(readers, false);
}

} // namespace shardscope::ranks
