#include "core/formats/kit/stored_shards.hpp"

#include "core/model/layout_pool.hpp"

namespace shardscope {

std::vector<std::shared_ptr<const StoredShards>> stored_shards(const Checkpoint& checkpoint)
{
    LayoutMemo<std::shared_ptr<const StoredShards>> memo;
    std::vector<std::shared_ptr<const StoredShards>> by_leaf;
    by_leaf.reserve(checkpoint.leaves.size());
    for (const Leaf& leaf : checkpoint.leaves) {
        const auto compute = [&] {
            std::vector<Box> boxes;
            std::vector<int> ranks;
            for (Shard& shard : distinct_shards(*leaf.layout, checkpoint.mesh, leaf.type->shape)) {
                boxes.push_back(std::move(shard.box));
                ranks.push_back(leaf.rank.value_or(shard.rank));
            }
            return std::make_shared<const StoredShards>(StoredShards{BoxIndex(std::move(boxes)), std::move(ranks)});
        };
        if (!leaf.has_data() || !leaf.damage.empty()) {
            by_leaf.emplace_back();
        } else {
            by_leaf.push_back(leaf.rank ? compute() : memo.get(leaf.layout, leaf.type->shape, compute));
        }
    }
    return by_leaf;
}

} // namespace shardscope
