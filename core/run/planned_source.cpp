#include "core/run/planned_source.hpp"

#include "core/formats/chunks/stored_source.hpp"
#include "core/run/engine/leaf_walk.hpp"
#include "core/run/engine/pieced_tensor.hpp"
#include "core/run/write/read_back.hpp"

#include <utility>

namespace shardscope {

SourcePtr planned_source(const PreparedPlan& prepared, const WorkOptions& work, std::span<const Leaf> values)
{
    prepared.require_sound();
    const Plan& plan = prepared.plan();
    Workers workers(work);
    require_equal_copies(plan, pointers_to(prepared.sources()), workers);
    SourceBuilder builder(plan.target.format, plan.sources.front().location);
    builder.checkpoint().mesh = plan.target.mesh;
    builder.checkpoint().nodes = plan.target.nodes;
    builder.checkpoint().metadata = plan.target.metadata;
    for (const PlanEntry& entry : plan.entries) {
        if (!entry.target) {
            continue;
        }
        const Leaf& leaf = plan.target.leaves[*entry.target];
        builder.add(leaf, [sources = prepared.sources(), type = leaf.type.value_or(TensorType()),
                           pieces = entry.pieces] { return pieced_tensor(sources, type, pieces); });
    }
    for (const Leaf& value : values) {
        builder.add(value);
    }
    return std::move(builder).build();
}

} // namespace shardscope
