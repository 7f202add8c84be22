#include "core/run/write/copying.hpp"

#include "core/model/damage.hpp"
#include "core/model/kernels/strided_copy.hpp"
#include "core/model/slabs.hpp"
#include "core/model/text.hpp"
#include "core/run/engine/shared_readers.hpp"
#include "core/storage/remote/service.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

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

using NextRegion = std::function<std::optional<std::pair<const PlanEntry*, Region>>()>;

/// The entries with data, taken in turn from up to `lanes` runs of files. Buffered writes to one file wait for each
/// other on most file systems.
std::vector<const PlanEntry*> in_lanes(const Plan& plan, const CheckpointWriter& writer, std::size_t lanes)
{
    std::vector<std::vector<const PlanEntry*>> by_file;
    std::size_t last_file = 0;
    for (const PlanEntry& entry : plan.entries) {
        if (entry.pieces.empty()) {
            continue;
        }
        const bool has_one_box = lanes > 1 && writer.stored_boxes(*entry.target).boxes().size() == 1;
        const std::size_t file = has_one_box ? writer.file_of(*entry.target, 0) : last_file;
        if (std::exchange(last_file, file) != file || by_file.empty()) {
            by_file.emplace_back();
        }
        by_file.back().push_back(&entry);
    }
    std::vector<const PlanEntry*> entries;
    for (std::size_t first = 0; first < by_file.size(); first += lanes) {
        const auto group = std::span(by_file).subspan(first, std::min(lanes, by_file.size() - first));
        const std::size_t longest = std::ranges::max_element(group, {}, std::ranges::size)->size();
        for (std::size_t i = 0; i < longest; ++i) {
            for (const auto& file : group) {
                if (i < file.size()) {
                    entries.push_back(file[i]);
                }
            }
        }
    }
    return entries;
}

NextRegion in_plan_order(const Plan& plan, const CheckpointWriter& writer, std::size_t lanes)
{
    return [&, entries = in_lanes(plan, writer, lanes), next = std::size_t{0},
            regions = std::vector<Region>()]() mutable -> NextRegion::result_type {
        for (; regions.empty(); ++next) {
            if (next == entries.size()) {
                return std::nullopt;
            }
            regions = own_regions(plan, writer, *entries[next]->target);
            std::ranges::reverse(regions);
        }
        std::pair found(entries[next - 1], std::move(regions.back()));
        regions.pop_back();
        return found;
    };
}

/// Goes through the tensors once for each group of files. An open file holds about two parts of an upload in memory.
NextRegion in_file_order(const Plan& plan, const CheckpointWriter& writer, std::uint64_t upload_bytes)
{
    const auto for_each_box = [&](const auto& visit) {
        for (const PlanEntry& entry : plan.entries) {
            for (std::size_t i = 0; !entry.pieces.empty() && i < writer.stored_boxes(*entry.target).boxes().size();
                 ++i) {
                if (writer.owns(*entry.target, i)) {
                    visit(entry, i, writer.file_of(*entry.target, i));
                }
            }
        }
    };
    std::map<std::size_t, std::uint64_t> bytes_by_file;
    for_each_box([&](const PlanEntry& entry, std::size_t box, std::size_t file) {
        bytes_by_file[file] += writer.stored_boxes(*entry.target).boxes()[box].element_count() *
                               item_bytes(plan.target.leaves[*entry.target].type->dtype);
    });
    std::map<std::size_t, std::size_t> group_of_file;
    std::uint64_t held_bytes = 0;
    for (const auto& [file, bytes] : bytes_by_file) {
        held_bytes += std::min(bytes, 2 * remote::Bucket::least_part_bytes);
        group_of_file[file] = held_bytes / upload_bytes;
    }
    std::map<std::pair<std::size_t, const PlanEntry*>, std::vector<std::size_t>> boxes;
    for_each_box([&](const PlanEntry& entry, std::size_t box, std::size_t file) {
        boxes[{group_of_file[file], &entry}].push_back(box);
    });
    return [&writer, boxes = std::move(boxes), entry = static_cast<const PlanEntry*>(nullptr),
            regions = std::vector<Region>()]() mutable -> NextRegion::result_type {
        for (; regions.empty(); boxes.erase(boxes.begin())) {
            if (boxes.empty()) {
                return std::nullopt;
            }
            entry = boxes.begin()->first.second;
            regions = join_boxes(writer.stored_boxes(*entry->target).boxes(), boxes.begin()->second);
            std::ranges::reverse(regions);
        }
        std::pair found(entry, std::move(regions.back()));
        regions.pop_back();
        return found;
    };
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
                          Workers& workers, std::uint64_t upload_bytes, OwedChecks* owed)
{
    LeafSurprises surprises;
    std::mutex surprises_mutex;
    const NextRegion next_region = upload_bytes > 0 ? in_file_order(plan, writer, upload_bytes)
                                                    : in_plan_order(plan, writer, std::max(workers.threads() / 2, 1U));
    PartUses uses;
    for (const NextRegion rehearsal = next_region; const auto found = rehearsal();) {
        uses.add(sources, found->first->pieces, found->second.box);
    }
    const auto next = [&]() -> std::optional<LeafWalk> {
        auto found = next_region();
        if (!found) {
            return std::nullopt;
        }
        const PlanEntry* const entry = found->first;
        const std::size_t leaf = *entry->target;
        LeafWalk walk{*plan.target.leaves[leaf].type, entry->pieces, &writer.stored_boxes(leaf)};
        walk.region = found->second.box;
        walk.consume = [&writer, leaf, region = std::move(found->second), item = item_bytes(walk.type.dtype)](
                           const Box& slab, std::span<const std::byte> bytes, WorkerMemory& memory) {
            write_slab(writer, leaf, region, item, slab, bytes, memory.regrouped);
        };
        walk.on_surprises = [&, leaf](const Surprises& met) {
            const std::scoped_lock lock(surprises_mutex);
            surprises[leaf] += met;
        };
        return walk;
    };
    walk_leaves(workers, sources, next,
                {plan.totals.skipped == 0 && sources.size() == 1, upload_bytes > 0, &uses, owed});
    return surprises;
}

} // namespace shardscope
