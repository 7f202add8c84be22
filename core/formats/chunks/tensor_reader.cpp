#include "core/formats/chunks/tensor_reader.hpp"

#include "core/formats/chunks/chunk_read.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/kernels/strided_copy.hpp"
#include "core/storage/read_ahead.hpp"
#include "core/storage/remote/waiting.hpp"

#include <algorithm>

namespace shardscope {

UnreadableLeaf::UnreadableLeaf(const Leaf& leaf, const Message& reason, ErrorKind kind)
    : Error(say("cannot read {}: {}", named(leaf), reason), kind), reason_(reason)
{
}

const Message& reason_of(const Error& error)
{
    const auto* const unreadable = dynamic_cast<const UnreadableLeaf*>(&error);
    return unreadable != nullptr ? unreadable->reason() : error.message();
}

const Leaf& require_readable(const Checkpoint& checkpoint, std::size_t position)
{
    const Leaf& leaf = checkpoint.leaves.at(position);
    if (leaf.kind == LeafKind::Placeholder) {
        fail(ErrorKind::Placeholder,
             "{}: {} is a Placeholder and has no data; read it from the checkpoint that it was left out of",
             checkpoint.location, named(leaf));
    }
    if (!leaf.damage.empty()) {
        throw UnreadableLeaf(leaf, damage_of(leaf));
    }
    if (!leaf.has_data()) {
        fail(ErrorKind::Usage, "{}: {} is a value, not a tensor", checkpoint.location, named(leaf));
    }
    return leaf;
}

template <typename Body>
auto TensorReader::naming_leaf(const Body& body) const
{
    try {
        return body();
    } catch (const UnreadableLeaf&) {
        throw; // It names the saved leaf that this one is computed from.
    } catch (const Error& error) {
        throw UnreadableLeaf(leaf_, error.message(),
                             error.kind() == ErrorKind::NotFound ? ErrorKind::Corrupt : error.kind());
    }
}

TensorReader::TensorReader(const Source& source, std::size_t leaf)
    : source_(source), leaf_(require_readable(source.checkpoint(), leaf)), stored_(naming_leaf([&] {
          StoredTensor stored = source.stored(leaf);
          if (const auto fault = coverage_fault(type().shape, stored.boxes)) {
              fail(Cause::Coverage, "{}: {}", file_name(source.checkpoint().location), *fault);
          }
          return stored;
      })),
      index_(std::move(stored_.boxes))
{
}

const Chunk& TensorReader::chunk(std::size_t i) const
{
    {
        const std::scoped_lock lock(mutex_);
        if (const auto found = opened_.find(i); found != opened_.end()) {
            return found->second;
        }
    }
    Chunk chunk = stored_.open(i);
    const Shape& shape = index_.boxes()[i].shape;
    if (chunk.strides.empty()) {
        chunk.strides = dense_strides(shape);
    }
    require_chunk_fits(chunk, shape, item_bytes(type().dtype));
    const std::scoped_lock lock(mutex_);
    return opened_.emplace(i, std::move(chunk)).first->second;
}

bool TensorReader::is_transposed(const Box& box) const
{
    if (stored_.computer) {
        return stored_.computer->is_transposed();
    }
    const auto hits = index_.overlapping(box);
    if (hits.empty()) {
        return false;
    }
    const Shape& shape = index_.boxes()[hits.front()].shape;
    const Shape strides = naming_leaf([&] { return chunk(hits.front()).strides; });
    Shape moving;
    for (std::size_t d = 0; d < shape.size(); ++d) {
        if (shape[d] > 1 && strides[d] > 0) {
            moving.push_back(strides[d]);
        }
    }
    return !std::ranges::is_sorted(moving, std::greater{});
}

bool TensorReader::is_open(std::size_t i) const
{
    const std::scoped_lock lock(mutex_);
    return opened_.contains(i);
}

void TensorReader::forecast(const Box& box, ReadForecast& out) const
{
    if (box.empty() || !box.lies_within(type().shape)) {
        return;
    }
    if (stored_.computer) {
        stored_.computer->forecast(box, out);
        return;
    }
    try {
        const auto hits = index_.overlapping(box);
        std::vector<std::size_t> to_open;
        std::ranges::copy_if(hits, std::back_inserter(to_open),
                             [&](std::size_t i) { return !stored_.envelope && !is_open(i); });
        naming_leaf([&] { remote::in_parallel(to_open.size(), [&](std::size_t k) { chunk(to_open[k]); }); });
        for (const std::size_t i : hits) {
            forecast_chunk(i, box, out);
        }
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
    }
}

void TensorReader::forecast_chunk(std::size_t i, const Box& box, ReadForecast& out) const
{
    const Box& whole = index_.boxes()[i];
    Box part = *intersect(box, whole);
    std::ranges::transform(part.offset, whole.offset, part.offset.begin(), std::minus{});
    const std::size_t item = item_bytes(type().dtype);
    if (!stored_.envelope) {
        const Chunk& opened = chunk(i);
        for_each_distant_run(part, opened.strides, item, [&](std::uint64_t offset_bytes, std::uint64_t size_bytes) {
            opened.bytes->forecast(opened.offset_bytes + offset_bytes, size_bytes, out);
        });
        return;
    }
    const ByteSourcePtr envelope = stored_.envelope(i);
    const std::uint64_t payload_bytes = whole.element_count() * item;
    for_each_distant_run(part, dense_strides(whole.shape), item,
                         [&](std::uint64_t offset_bytes, std::uint64_t size_bytes) {
                             forecast_enveloped(*envelope, payload_bytes, offset_bytes, size_bytes, out);
                         });
    if (!is_open(i)) {
        forecast_enveloped(*envelope, payload_bytes, payload_bytes, 0, out);
    }
}

void TensorReader::finish() const
{
    if (stored_.computer) {
        stored_.computer->finish();
    }
    const std::scoped_lock lock(mutex_);
    naming_leaf([&] {
        for (const auto& [i, chunk] : opened_) {
            chunk.bytes->check_whole();
        }
    });
}

bool TensorReader::lacked_checksum() const
{
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(opened_, [](const auto& entry) { return entry.second.lacks_checksum; });
}

TensorCursor::TensorCursor(const TensorReader& reader, Buffer& scratch, std::size_t cache_bytes)
    : reader_(reader), scratch_(scratch), cache_bytes_(cache_bytes)
{
}

void TensorCursor::read(const Box& box, std::span<std::byte> out)
{
    require_box_within(reader_.source_.checkpoint(), reader_.leaf_, box);
    const std::size_t needed = box.element_count() * item_bytes(reader_.type().dtype);
    if (out.size() != needed) {
        fail(ErrorKind::Usage, "{} of {} takes {} bytes, but the buffer has {}", describe(box), named(reader_.leaf_),
             needed, out.size());
    }
    read(box, out.data(), dense_strides(box.shape));
}

void TensorCursor::compute(const Box& box, std::byte* out, const Shape& out_strides)
{
    if (box.empty()) {
        return;
    }
    if (!computing_) {
        computing_ = reader_.stored_.computer->open_cursor(cache_bytes_);
    }
    const Shape dense = dense_strides(box.shape);
    if (out_strides == dense) {
        computing_->read(box, out);
        return;
    }
    const std::size_t item = item_bytes(reader_.type().dtype);
    std::byte* const elements = scratch_.take(box.element_count() * item).data();
    computing_->read(box, elements);
    copy_strided(box.shape, item, elements, dense, out, out_strides);
}

void TensorCursor::read(const Box& box, std::byte* out, const Shape& out_strides)
{
    if (reader_.stored_.computer) { // An error names the saved leaf at fault already.
        compute(box, out, out_strides);
        return;
    }
    const std::size_t item = item_bytes(reader_.type().dtype);
    decltype(cursors_) kept;
    std::size_t kept_bytes = 0;
    reader_.naming_leaf([&] {
        for (const std::size_t i : reader_.index_.overlapping(box)) {
            const Chunk& chunk = reader_.chunk(i);
            const Box& chunk_box = reader_.index_.boxes()[i];
            Box part = *intersect(box, chunk_box);
            std::int64_t out_position = 0;
            bool reaches_end = true;
            for (std::size_t d = 0; d < part.dimensions(); ++d) {
                out_position += (part.offset[d] - box.offset[d]) * out_strides[d];
                reaches_end = reaches_end && part.end(d) == chunk_box.end(d);
                part.offset[d] -= chunk_box.offset[d];
            }
            const auto earlier = cursors_.find(i);
            auto cursor = earlier != cursors_.end() ? std::move(earlier->second) : nullptr;
            if (!cursor) {
                cursor = chunk.bytes->open_cursor();
            }
            read_chunk_part(chunk, cursor ? *cursor : *chunk.bytes, part, item, out + out_position * item, out_strides,
                            scratch_);
            if (cursor && !reaches_end && kept_bytes + cursor->cached_bytes() <= cache_bytes_) {
                kept_bytes += cursor->cached_bytes();
                kept.emplace(i, std::move(cursor));
            }
        }
    });
    // A decoder is costly to restart, so it stays while a later box in C order can still meet its chunk.
    for (auto& [i, cursor] : cursors_) {
        if (cursor && reader_.is_sequential() && box.dimensions() > 0 &&
            reader_.index_.boxes()[i].end(0) > box.offset[0]) {
            kept.emplace(i, std::move(cursor));
        }
    }
    cursors_ = std::move(kept);
}

void require_box_within(const Checkpoint& checkpoint, const Leaf& leaf, const Box& box)
{
    if (!box.lies_within(leaf.type->shape)) {
        fail(ErrorKind::Usage, "{}: the slice {} does not lie within {}, which is {}", checkpoint.location,
             describe(box), named(leaf), describe(*leaf.type));
    }
}

} // namespace shardscope
