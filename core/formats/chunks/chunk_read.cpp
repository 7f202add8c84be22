#include "core/formats/chunks/chunk_read.hpp"

#include "core/model/fail.hpp"
#include "core/model/kernels/strided_copy.hpp"
#include "core/storage/read_ahead.hpp"

#include <algorithm>

namespace shardscope {
namespace {

constexpr std::int64_t max_scratch_bytes = std::int64_t{512} << 10U;
constexpr std::size_t max_batch_reads = 256;

/// Strides in elements.
struct Axis {
    std::int64_t size;
    std::int64_t stored;
    std::int64_t out;
};

/// The gap after a run that is worth reading over: one that costs less than another system call, and that wastes
/// little.
std::int64_t cheap_gap(std::int64_t run, std::int64_t item)
{
    return std::clamp<std::int64_t>(run * item / 2, 512, 4096) / item;
}

class PartReader {
public:
    PartReader(const Chunk& chunk, const ByteSource& bytes, std::size_t item_bytes, Buffer& scratch)
        : chunk_(chunk), bytes_(bytes), item_(static_cast<std::int64_t>(item_bytes)), scratch_(scratch)
    {
    }

    /// `axes` are by falling stored stride, and none has size 1.
    void read(std::vector<Axis> axes, std::int64_t first, std::byte* out) const
    {
        std::size_t outer = axes.size();
        std::int64_t run = 1;
        bool in_place = true;
        for (; outer > 0 && axes[outer - 1].stored <= run + cheap_gap(run, item_); --outer) {
            const Axis& axis = axes[outer - 1];
            in_place = in_place && axis.stored == run && axis.out == run;
            run += (axis.size - 1) * axis.stored;
        }
        const std::span outer_axes = std::span(axes).first(outer);
        if (in_place) {
            read_runs(outer_axes, run, first, out);
            return;
        }
        std::int64_t runs = 1;
        for (const Axis& axis : outer_axes) {
            runs *= axis.size;
        }
        if (run > max_scratch_bytes / item_ / runs) {
            read_halves(axes, first, out);
            return;
        }
        read_through_scratch(axes, outer, run, first, out);
    }

private:
    void read_runs(std::span<const Axis> axes, std::int64_t run, std::int64_t first, std::byte* out) const
    {
        std::vector<RangeRead> batch;
        add_runs(batch, axes, run, first, out);
        read_batch(batch);
    }

    void add_runs(std::vector<RangeRead>& batch, std::span<const Axis> axes, std::int64_t run, std::int64_t first,
                  std::byte* out) const
    {
        if (!axes.empty()) {
            for (std::int64_t i = 0; i < axes[0].size; ++i) {
                add_runs(batch, axes.subspan(1), run, first + i * axes[0].stored, out + i * axes[0].out * item_);
            }
            return;
        }
        if (batch.size() == max_batch_reads) {
            read_batch(batch);
        }
        batch.push_back({chunk_.offset_bytes + first * item_, std::span(out, run * item_)});
    }

    void read_batch(std::vector<RangeRead>& batch) const
    {
        bytes_.read_ranges(batch);
        for (const RangeRead& read : chunk_.decode ? std::span(batch) : std::span<RangeRead>()) {
            chunk_.decode(read.out);
        }
        batch.clear();
    }

    void read_halves(const std::vector<Axis>& axes, std::int64_t first, std::byte* out) const
    {
        const Axis& cut = axes.front();
        const std::int64_t half = cut.size / 2;
        for (const auto& [begin, size] : {std::pair{std::int64_t{0}, half}, std::pair{half, cut.size - half}}) {
            std::vector<Axis> part(axes.begin() + (size == 1 ? 1 : 0), axes.end());
            if (size > 1) {
                part.front().size = size;
            }
            read(std::move(part), first + begin * cut.stored, out + begin * cut.out * item_);
        }
    }

    void read_through_scratch(std::vector<Axis>& axes, std::size_t outer, std::int64_t run, std::int64_t first,
                              std::byte* out) const
    {
        Shape shape(axes.size());
        Shape scratch_strides(axes.size());
        Shape out_strides(axes.size());
        std::int64_t packed = run;
        for (std::size_t d = axes.size(); d-- > 0;) {
            shape[d] = axes[d].size;
            out_strides[d] = axes[d].out;
            scratch_strides[d] = axes[d].out = d < outer ? packed : axes[d].stored;
            packed *= d < outer ? axes[d].size : 1;
        }
        std::byte* const scratch = scratch_.take(packed * item_).data();
        read_runs(std::span(axes).first(outer), run, first, scratch);
        copy_strided(shape, item_, scratch, scratch_strides, out, out_strides);
    }

    const Chunk& chunk_;
    const ByteSource& bytes_;
    std::int64_t item_;
    Buffer& scratch_;
};

/// The axes of `part` by falling stored stride, without those of size 1, and the position of its first element.
std::pair<std::vector<Axis>, std::int64_t> axes_of(const Box& part, const Shape& strides, const Shape& out_strides)
{
    std::vector<Axis> axes;
    std::int64_t first = 0;
    for (std::size_t d = 0; d < part.dimensions(); ++d) {
        first += part.offset[d] * strides[d];
        if (part.shape[d] > 1) {
            axes.push_back({part.shape[d], strides[d], out_strides[d]});
        }
    }
    std::ranges::sort(axes, std::greater{}, &Axis::stored);
    return {std::move(axes), first};
}

void visit_runs(std::span<const Axis> axes, std::int64_t first, const std::function<void(std::int64_t)>& visit)
{
    for (std::int64_t i = 0; i < (axes.empty() ? 1 : axes[0].size); ++i) {
        axes.empty() ? visit(first) : visit_runs(axes.subspan(1), first + i * axes[0].stored, visit);
    }
}

} // namespace

void for_each_distant_run(const Box& part, const Shape& strides, std::size_t item_bytes,
                          const std::function<void(std::uint64_t offset_bytes, std::uint64_t size_bytes)>& visit)
{
    auto [axes, first] = axes_of(part, strides, strides);
    const auto gap = static_cast<std::int64_t>(ReadForecast::cheap_gap_bytes / item_bytes);
    std::int64_t run = 1;
    for (; !axes.empty() && axes.back().stored <= run + gap; axes.pop_back()) {
        run += (axes.back().size - 1) * axes.back().stored;
    }
    visit_runs(axes, first, [&](std::int64_t start) { visit(start * item_bytes, run * item_bytes); });
}

double read_cost_bytes(const Box& part, const Shape& strides, std::size_t item_bytes, bool is_distant)
{
    constexpr std::int64_t call_bytes = 1024;
    const auto item = static_cast<std::int64_t>(item_bytes);
    const auto distant_gap = static_cast<std::int64_t>(ReadForecast::cheap_gap_bytes) / item;
    std::vector<Axis> axes = axes_of(part, strides, strides).first;
    std::int64_t run = 1;
    for (; !axes.empty() && axes.back().stored <= run + (is_distant ? distant_gap : cheap_gap(run, item));
         axes.pop_back()) {
        run += (axes.back().size - 1) * axes.back().stored;
    }
    // A lone run is continued by the next slab's.
    auto cost = static_cast<double>(std::max(run * item, axes.empty() ? 0
                                                         : is_distant ? distant_gap * item
                                                                      : call_bytes));
    for (const Axis& axis : axes) {
        cost *= static_cast<double>(axis.size);
    }
    return cost;
}

void require_chunk_fits(const Chunk& chunk, const Shape& shape, std::size_t item_bytes)
{
    bool impossible = chunk.strides.size() != shape.size();
    std::int64_t elements = 1;
    for (std::size_t d = 0; !impossible && d < shape.size(); ++d) {
        std::int64_t reach = 0;
        impossible = chunk.strides[d] < 0 || __builtin_mul_overflow(shape[d] - 1, chunk.strides[d], &reach) ||
                     __builtin_add_overflow(elements, reach, &elements) || elements > max_tensor_bytes;
    }
    if (impossible || chunk.offset_bytes > INT64_MAX) {
        fail(ErrorKind::Corrupt, "{}: the strides {} and offset {} are impossible for the shape {}",
             chunk.bytes->name(), describe(chunk.strides), chunk.offset_bytes, describe(shape));
    }
    const std::uint64_t needed = chunk.offset_bytes + elements * item_bytes;
    if (needed > chunk.bytes->size_bytes()) {
        fail(Cause::Truncated, "{} is truncated: a part of shape {} needs {} bytes, but only {} are there",
             chunk.bytes->name(), describe(shape), needed, chunk.bytes->size_bytes());
    }
}

void read_chunk_part(const Chunk& chunk, const ByteSource& bytes, const Box& part, std::size_t item_bytes,
                     std::byte* out, const Shape& out_strides, Buffer& scratch)
{
    auto [axes, first] = axes_of(part, chunk.strides, out_strides);
    PartReader(chunk, bytes, item_bytes, scratch).read(std::move(axes), first, out);
}

} // namespace shardscope
