#include "core/run/engine/spilled_tensor.hpp"

#include "core/formats/chunks/chunk_read.hpp"
#include "core/model/slabs.hpp"
#include "core/storage/remote/waiting.hpp"

#include <algorithm>
#include <deque>

namespace shardscope {
namespace {

Box permuted(const Box& box, std::span<const std::size_t> order)
{
    Box turned;
    for (const std::size_t d : order) {
        turned.offset.push_back(box.offset[d]);
        turned.shape.push_back(box.shape[d]);
    }
    return turned;
}

Shape unpermuted(const Shape& turned, std::span<const std::size_t> order)
{
    Shape values(turned.size());
    for (std::size_t d = 0; d < order.size(); ++d) {
        values[order[d]] = turned[d];
    }
    return values;
}

class SpilledTensor final : public TensorComputer {
public:
    SpilledTensor(std::shared_ptr<const TensorReader> base, const SpillLayout& layout, SpillSpace space)
        : base_(std::move(base)), item_(item_bytes(base_->type().dtype)), order_(layout.order),
          space_(std::move(space)), bands_(cut_into_bands(layout)), chunks_(bands_.boxes().size())
    {
    }

    [[nodiscard]] std::unique_ptr<Cursor> open_cursor(std::size_t /*cache_bytes*/) const override
    {
        return std::make_unique<BandCursor>(*this);
    }
    [[nodiscard]] bool is_transposed() const override { return true; }
    void finish() const override { base_->finish(); }
    [[nodiscard]] Surprises take_surprises() const override { return base_->take_surprises(); }

    void forecast(const Box& box, ReadForecast& out) const override
    {
        for (const std::size_t band : bands_.overlapping(box)) {
            if (Batch& batch = *batch_of_[band]; !batch.is_foreseen.exchange(true)) {
                for (std::size_t i = batch.first; i < batch.end; ++i) {
                    base_->forecast(bands_.boxes()[i], out);
                }
            }
        }
    }

private:
    /// Bands that one thread copies in one go: all those of a compressed chunk, or else just one.
    struct Batch {
        std::size_t first = 0;
        std::size_t end = 0;
        std::mutex mutex;
        std::atomic<bool> is_copied = false;
        std::atomic<bool> is_foreseen = false;
    };

    class BandCursor final : public Cursor {
    public:
        explicit BandCursor(const SpilledTensor& tensor) : tensor_(tensor) {}

        void read(const Box& box, std::byte* out) override { read_strided(box, out, dense_strides(box.shape)); }

        bool read_strided(const Box& box, std::byte* out, const Shape& out_strides) override
        {
            const std::vector<std::size_t> bands = tensor_.bands_.overlapping(box);
            tensor_.copy_missing(bands);
            for (const std::size_t i : bands) {
                const Box& band = tensor_.bands_.boxes()[i];
                Box part = *intersect(box, band);
                std::int64_t position = 0;
                for (std::size_t d = 0; d < part.dimensions(); ++d) {
                    position += (part.offset[d] - box.offset[d]) * out_strides[d];
                    part.offset[d] -= band.offset[d];
                }
                const Chunk& chunk = tensor_.chunks_[i];
                read_chunk_part(chunk, *chunk.bytes, part, tensor_.item_, out + position * tensor_.item_, out_strides,
                                scratch_);
            }
            return true;
        }

    private:
        const SpilledTensor& tensor_;
        Buffer scratch_;
    };

    std::vector<Box> cut_into_bands(const SpillLayout& layout)
    {
        const std::vector<std::size_t> stored = base_->stored_order(layout.bounds);
        std::vector<Box> bands;
        for (const std::size_t i : base_->chunks().overlapping(layout.bounds)) {
            const std::size_t first = bands.size();
            SlabWalker slabs(permuted(*intersect(layout.bounds, base_->chunks().boxes()[i]), stored),
                             static_cast<std::int64_t>(layout.band_bytes / item_));
            while (const auto slab = slabs.next()) {
                if (bands.size() == first || !base_->is_sequential()) {
                    batches_.emplace_back(bands.size());
                }
                bands.push_back({unpermuted(slab->offset, stored), unpermuted(slab->shape, stored)});
                batches_.back().end = bands.size();
                batch_of_.push_back(&batches_.back());
            }
        }
        return bands;
    }

    /// Threads that need the same bands share the work: each passes over those that another is copying, and waits only
    /// at the end.
    void copy_missing(std::span<const std::size_t> bands) const
    {
        Buffer buffer;
        Buffer scratch;
        for (const bool waits : {false, true}) {
            for (const std::size_t band : bands) {
                Batch& batch = *batch_of_[band];
                if (batch.is_copied) {
                    continue;
                }
                const auto lock =
                    waits ? std::unique_lock(batch.mutex) : std::unique_lock(batch.mutex, std::try_to_lock);
                if (lock && !batch.is_copied) {
                    copy(batch, buffer, scratch);
                    batch.is_copied = true;
                }
            }
        }
    }

    void copy(const Batch& batch, Buffer& buffer, Buffer& scratch) const
    {
        TensorCursor cursor(*base_, scratch);
        for (std::size_t i = batch.first; i < batch.end; ++i) {
            remote::poll_waiting();
            const Box& band = bands_.boxes()[i];
            Shape strides = unpermuted(dense_strides(permuted(band, order_).shape), order_);
            const auto bytes = buffer.take(band.element_count() * item_);
            cursor.read(band, bytes.data(), strides);
            chunks_[i] = {.bytes = space_.keep(bytes), .strides = std::move(strides)};
        }
    }

    std::shared_ptr<const TensorReader> base_;
    std::size_t item_;
    std::vector<std::size_t> order_;
    SpillSpace space_;
    std::deque<Batch> batches_;
    /// By band.
    std::vector<Batch*> batch_of_;
    BoxIndex bands_;
    mutable std::vector<Chunk> chunks_;
};

} // namespace

std::shared_ptr<const TensorReader> spilled(const std::shared_ptr<const TensorReader>& base, const SpillLayout& layout,
                                            const SpillSpace& space)
{
    return std::make_shared<const TensorReader>(*base, std::make_shared<const SpilledTensor>(base, layout, space));
}

} // namespace shardscope
