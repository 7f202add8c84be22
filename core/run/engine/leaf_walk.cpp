#include "core/run/engine/leaf_walk.hpp"

#include "core/model/address.hpp"
#include "core/plan/computation.hpp"
#include "core/run/engine/foreseen_tasks.hpp"
#include "core/run/engine/local_tasks.hpp"

#include <algorithm>

namespace shardscope {
namespace {

/// What is fetched and sent is held in memory, so the threads must keep close together.
constexpr std::uint64_t distant_task_bytes = std::uint64_t{4} << 20U;

bool reads_from_afar(const Source* source)
{
    const Checkpoint& checkpoint = source->checkpoint();
    return is_address(checkpoint.location) ||
           (checkpoint.computed && std::ranges::any_of(checkpoint.computed->inputs, is_address, &PlanSource::location));
}

} // namespace

void walk_leaves(Workers& workers, std::span<const Source* const> sources, const NextWalk& next, const WalkHints& hints)
{
    const bool reads_afar = std::ranges::any_of(sources, reads_from_afar);
    const bool keeps_close = reads_afar || hints.writes_afar;
    const std::uint64_t ahead_bytes = reads_afar ? workers.memory_bytes() / 2 : 0;
    const std::uint64_t spill_bytes = (workers.memory_bytes() - ahead_bytes) / 4;
    const PartUses unknown;
    SharedReaders shared(hints.uses != nullptr ? *hints.uses : unknown, hints.owed);
    MemoryGate gate(workers.memory_bytes() - ahead_bytes - spill_bytes);
    const SpillSpace space(spill_bytes, workers.spill_folder());
    const WalkContext context{workers,
                              sources,
                              shared,
                              gate,
                              space,
                              keeps_close ? distant_task_bytes : UINT64_MAX,
                              keeps_close ? 1 : workers.threads() / 2};
    if (reads_afar) {
        ForeseenTasks tasks(context, next, ahead_bytes, hints.reads_everything);
        workers.run([&] { return tasks.take(); });
    } else {
        LocalTasks tasks(context, next, hints.writes_afar);
        workers.run([&] { return tasks.take(); });
    }
    shared.finish(workers);
}

std::vector<const Source*> pointers_to(const std::vector<SourcePtr>& sources)
{
    std::vector<const Source*> pointers(sources.size());
    std::ranges::transform(sources, pointers.begin(), &SourcePtr::get);
    return pointers;
}

LeafWalk whole_leaf(const Checkpoint& checkpoint, LeafRef leaf)
{
    // A leaf whose damage hides its type fails as soon as it is opened.
    const TensorType type = checkpoint.leaves[leaf.leaf].type.value_or(TensorType{});
    const Box whole = Box::whole(type.shape);
    return {type, {{leaf, whole, whole}}};
}

} // namespace shardscope
