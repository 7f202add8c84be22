#include "core/run/write/copying.hpp"

#include "core/model/damage.hpp"
#include "core/model/kernels/strided_copy.hpp"
#include "core/model/slabs.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <numeric>

namespace shardscope {
namespace {

/// Hands each of the region's stored boxes its part of a slab, which is one run of that box.
void write_slab(CheckpointWriter& writer, std::size_t leaf, const Region& region, std::size_t item, const Box& slab,
                std::span<const std::byte> bytes, Buffer& regrouped)
{
    const BoxIndex& stored = writer.stored_boxes(leaf);
    for (const std::size_t i : stored.overlapping(slab)) {
        if (!std::ranges::binary_search(region.parts, i)) {
            continue;
        }
        const Box& box = stored.boxes()[i];
        const Box part = *intersect(slab, box);
        const std::size_t size = part.element_count() * item;
        const std::uint64_t offset_bytes = box.position_of(part.offset) * item;
        if (is_one_run(part.shape, slab.shape)) {
            writer.write(leaf, i, offset_bytes, bytes.subspan(slab.position_of(part.offset) * item, size));
        } else {
            const auto run = regrouped.take(size);
            copy_box(part, item, bytes.data(), slab, run.data(), part);
            writer.write(leaf, i, offset_bytes, run);
        }
    }
}

} // namespace

std::vector<Region> own_regions(const Plan& plan, const CheckpointWriter& writer, std::size_t leaf)
{
    const std::vector<Box>& boxes = writer.stored_boxes(leaf).boxes();
    std::vector<std::size_t> own;
    for (std::size_t i = 0; i < boxes.size(); ++i) {
        if (writer.owns(leaf, i)) {
            own.push_back(i);
        }
    }
    if (own.size() == boxes.size()) {
        return {{Box::whole(plan.target.leaves[leaf].type->shape), std::move(own)}};
    }
    return join_boxes(boxes, own);
}

std::uint64_t own_bytes(const Plan& plan, const CheckpointWriter& writer)
{
    std::uint64_t bytes = 0;
    for (const PlanEntry& entry : plan.entries) {
        for (const Region& region :
             entry.pieces.empty() ? std::vector<Region>{} : own_regions(plan, writer, *entry.target)) {
            bytes += region.box.element_count() * item_bytes(plan.target.leaves[*entry.target].type->dtype);
        }
    }
    return bytes;
}

std::vector<Notice> surprise_warnings(const Checkpoint& target, const LeafSurprises& surprises)
{
    std::vector<Notice> warnings;
    for (const auto& [position, counts] : surprises) {
        const Leaf& leaf = target.leaves.at(position);
        const auto warn = [&](std::uint64_t count, const std::string& what) {
            if (count > 0) {
                warnings.push_back(
                    {Notice::Level::Warning, say("{}: {} {}", named(leaf), count_of(count, "value"), what)});
            }
        };
        warn(counts.overflows, fmt::format("overflowed {}", name_of(leaf.type->dtype)));
        warn(counts.new_nans, "became NaN");
        warn(counts.disagreements, "differed between the checkpoints and cannot be averaged, so the source's are kept");
    }
    return warnings;
}

LeafSurprises copy_leaves(const Plan& plan, std::span<const Source* const> sources, CheckpointWriter& writer,
                          Workers& workers)
{
    LeafSurprises surprises;
    std::mutex surprises_mutex;
    auto next = plan.entries.begin();
    const PlanEntry* entry = nullptr;
    std::vector<Region> regions;
    walk_leaves(workers, sources, [&]() -> std::optional<LeafWalk> {
        while (regions.empty()) {
            if (next == plan.entries.end()) {
                return std::nullopt;
            }
            entry = &*next++;
            if (!entry->pieces.empty()) {
                regions = own_regions(plan, writer, *entry->target);
                std::ranges::reverse(regions);
            }
        }
        const std::size_t leaf = *entry->target;
        LeafWalk walk{*plan.target.leaves[leaf].type, entry->pieces, &writer.stored_boxes(leaf)};
        walk.region = regions.back().box;
        walk.consume = [&writer, leaf, region = std::move(regions.back()), item = item_bytes(walk.type.dtype)](
                           const Box& slab, std::span<const std::byte> bytes, WorkerMemory& memory) {
            write_slab(writer, leaf, region, item, slab, bytes, memory.regrouped);
        };
        regions.pop_back();
        walk.on_surprises = [&, leaf](const Surprises& met) {
            const std::scoped_lock lock(surprises_mutex);
            surprises[leaf] += met;
        };
        return walk;
    });
    return surprises;
}

} // namespace shardscope
