#include "core/run/engine/part_faults.hpp"

#include "core/formats/chunks/chunk_read.hpp"
#include "core/model/box_index.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/slabs.hpp"

#include <algorithm>

namespace shardscope {
namespace {

/// The most holes, and the most overlaps, that are listed for one tensor.
constexpr std::size_t max_listed = 64;
constexpr std::size_t max_slab_bytes = std::size_t{1} << 20U;

std::vector<Message> holes_in(const Shape& shape, const BoxIndex& index)
{
    std::vector<Box> holes;
    std::vector<Box> regions{Box::whole(shape)};
    while (!regions.empty() && holes.size() < max_listed) {
        Box region = std::move(regions.back());
        regions.pop_back();
        if (region.empty()) {
            continue;
        }
        const auto hits = index.overlapping(region);
        if (hits.empty()) {
            holes.push_back(std::move(region));
            continue;
        }
        const Box held = *intersect(region, index.boxes()[hits[hits.size() / 2]]);
        for (std::size_t d = 0; d < shape.size(); ++d) {
            regions.emplace_back(region).shape[d] = held.offset[d] - region.offset[d];
            Box& after = regions.emplace_back(region);
            after.offset[d] = held.end(d);
            after.shape[d] = region.end(d) - held.end(d);
            region.offset[d] = held.offset[d];
            region.shape[d] = held.shape[d];
        }
    }
    std::ranges::sort(holes);
    std::vector<Message> sentences(holes.size());
    std::ranges::transform(holes, sentences.begin(), [&](const Box& hole) {
        return say(Cause::Coverage, "it has a hole: nothing holds {} of the shape {}", describe(hole), describe(shape));
    });
    return sentences;
}

std::vector<Message> overlaps_in(const BoxIndex& index)
{
    std::vector<Message> sentences;
    const auto& boxes = index.boxes();
    for (std::size_t i = 0; i < boxes.size() && sentences.size() < max_listed; ++i) {
        for (const std::size_t other : index.overlapping(boxes[i])) {
            if (other > i && sentences.size() < max_listed) {
                sentences.push_back(
                    say(Cause::Coverage, "the parts {} and {} overlap", describe(boxes[i]), describe(boxes[other])));
            }
        }
    }
    return sentences;
}

void read_part(Chunk chunk, const TensorType& type, const Workers& workers, WorkerMemory& memory)
{
    if (!chunk.bytes) {
        return;
    }
    const std::size_t item = item_bytes(type.dtype);
    if (chunk.strides.empty()) {
        chunk.strides = dense_strides(type.shape);
    }
    require_chunk_fits(chunk, type.shape, item);
    const auto cursor = chunk.bytes->open_cursor();
    SlabWalker slabs(Box::whole(type.shape),
                     static_cast<std::int64_t>(std::min(max_slab_bytes, workers.buffer_bytes()) / item));
    while (const auto slab = slabs.next()) {
        workers.poll();
        read_chunk_part(chunk, cursor ? *cursor : *chunk.bytes, *slab, item,
                        memory.slab.take(slab->element_count() * item).data(), dense_strides(slab->shape),
                        memory.scratch);
    }
    chunk.bytes->check_whole();
}

} // namespace

std::vector<Message> part_faults(const Source& source, std::size_t leaf, const Workers& workers, WorkerMemory& memory)
{
    const Leaf& harmed = source.checkpoint().leaves[leaf];
    if (!harmed.has_data() || !harmed.type) {
        return {};
    }
    StoredTensor stored;
    try {
        stored = source.stored(leaf);
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
        return {};
    }
    const Shape& shape = harmed.type->shape;
    if (!std::ranges::all_of(stored.boxes, [&](const Box& box) { return box.lies_within(shape); })) {
        return {};
    }
    std::vector<Message> faults;
    if (coverage_fault(shape, stored.boxes)) {
        const BoxIndex index(stored.boxes);
        faults = holes_in(shape, index);
        std::ranges::move(overlaps_in(index), std::back_inserter(faults));
    } else if (stored.boxes.size() < 2) {
        return {};
    }
    for (std::size_t i = 0; i < stored.boxes.size(); ++i) {
        try {
            if (!stored.boxes[i].empty()) {
                read_part(stored.open(i), {harmed.type->dtype, stored.boxes[i].shape}, workers, memory);
            }
        } catch (const Error& error) {
            faults.push_back(damage_from(error));
        }
    }
    return faults;
}

} // namespace shardscope
