#include "core/run/engine/leaf_walk.hpp"

#include "core/model/address.hpp"
#include "core/plan/computation.hpp"
#include "core/run/engine/active_leaf.hpp"
#include "core/run/engine/foreseen_tasks.hpp"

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

void walk_local(const WalkContext& context, const NextWalk& next)
{
    std::shared_ptr<ActiveLeaf> current;
    context.workers.run([&]() -> Workers::Task {
        while (true) {
            if (auto task = current ? current->next_task() : std::nullopt) {
                return [leaf = current, box = *std::move(task)](WorkerMemory& memory) { leaf->run(box, memory); };
            }
            current.reset();
            auto walk = next();
            if (!walk) {
                return {};
            }
            current = std::make_shared<ActiveLeaf>(context, *std::move(walk));
        }
    });
}

} // namespace

void walk_leaves(Workers& workers, std::span<const Source* const> sources, const NextWalk& next, const WalkHints& hints)
{
    SharedReaders shared;
    if (std::ranges::any_of(sources, reads_from_afar)) {
        const WalkContext context{workers, sources, shared, workers.buffer_bytes() / 2, distant_task_bytes};
        ForeseenTasks tasks(context, next, workers.memory_bytes() / 2, hints.reads_everything);
        workers.run([&] { return tasks.take(); });
    } else {
        walk_local(
            {workers, sources, shared, workers.buffer_bytes(), hints.writes_afar ? distant_task_bytes : UINT64_MAX},
            next);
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
