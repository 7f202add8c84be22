#include "core/inspect/statistics.hpp"

#include "core/model/box_index.hpp"
#include "core/model/kernels/strided_copy.hpp"
#include "core/model/slabs.hpp"
#include "core/run/engine/leaf_walk.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

/// Takes the slabs of one tensor, from several threads.
class Tally {
public:
    Tally(const Checkpoint& checkpoint, LeafStatistics& result, bool by_shard)
        : result_(result), dtype_(checkpoint.leaves[result.leaf].type->dtype)
    {
        const Leaf& leaf = checkpoint.leaves[result.leaf];
        if (!by_shard) {
            return;
        }
        std::vector<Box> boxes;
        std::int64_t elements = 0;
        for (Shard& shard : leaf.rank ? shards_of(leaf, checkpoint.mesh)
                                      : distinct_shards(*leaf.layout, checkpoint.mesh, leaf.type->shape)) {
            elements += shard.box.element_count();
            boxes.push_back(shard.box);
            result.shards.push_back({std::move(shard)});
        }
        shards_.emplace(std::move(boxes));
        shards_make_whole_ = elements == element_count(leaf.type->shape);
    }

    void take(const Box& slab, std::span<const std::byte> bytes, Buffer& regrouped)
    {
        Statistics whole;
        if (!shards_make_whole_) {
            whole.add(dtype_, bytes);
        }
        for (const std::size_t i : shards_ ? shards_->overlapping(slab) : std::vector<std::size_t>{}) {
            Statistics part;
            part.add(dtype_, elements_of(*intersect(slab, shards_->boxes()[i]), slab, bytes, regrouped));
            if (shards_make_whole_) {
                whole.merge(part);
            }
            const std::scoped_lock lock(mutex_);
            result_.shards[i].statistics.merge(part);
        }
        const std::scoped_lock lock(mutex_);
        result_.whole.merge(whole);
    }

private:
    std::span<const std::byte> elements_of(const Box& part, const Box& slab, std::span<const std::byte> bytes,
                                           Buffer& regrouped) const
    {
        const std::size_t item = item_bytes(dtype_);
        const std::size_t size = part.element_count() * item;
        if (is_one_run(part.shape, slab.shape)) {
            return bytes.subspan(slab.position_of(part.offset) * item, size);
        }
        const auto run = regrouped.take(size);
        copy_box(part, item, bytes.data(), slab, run.data(), part);
        return run;
    }

    LeafStatistics& result_;
    DType dtype_;
    std::optional<BoxIndex> shards_;
    /// Listed shards may overlap.
    bool shards_make_whole_ = false;
    std::mutex mutex_;
};

} // namespace

std::vector<LeafStatistics> gather_statistics(const Source& source, std::span<const std::size_t> leaves, bool by_shard,
                                              const WorkOptions& options)
{
    const Checkpoint& checkpoint = source.checkpoint();
    std::vector<LeafStatistics> results;
    std::uint64_t total_bytes = 0;
    for (const std::size_t position : leaves) {
        if (const Leaf& leaf = checkpoint.leaves.at(position); leaf.kind == LeafKind::Tensor) {
            results.push_back({.leaf = position, .damage = leaf.damage});
            total_bytes += leaf.size_bytes();
        }
    }
    Workers workers(options);
    workers.begin(Phase::Verifying, total_bytes);
    auto next = results.begin();
    walk_leaves(workers, std::array{&source}, [&]() -> std::optional<LeafWalk> {
        next = std::find_if(next, results.end(), [](const LeafStatistics& result) { return result.damage.empty(); });
        if (next == results.end()) {
            return std::nullopt;
        }
        LeafStatistics& result = *next++;
        LeafWalk walk = whole_leaf(checkpoint, {0, result.leaf});
        walk.consume = [tally = std::make_shared<Tally>(checkpoint, result, by_shard)](
                           const Box& slab, std::span<const std::byte> bytes, WorkerMemory& memory) {
            tally->take(slab, bytes, memory.regrouped);
        };
        walk.on_damage = [&result](const Error& error) { result.damage = error.what(); };
        return walk;
    });
    for (LeafStatistics& result : results) {
        if (!result.damage.empty()) {
            result = {.leaf = result.leaf, .damage = result.damage};
        }
    }
    return results;
}

} // namespace shardscope
