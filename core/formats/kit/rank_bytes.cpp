#include "core/formats/kit/rank_bytes.hpp"

namespace shardscope {

std::vector<std::uint64_t> bytes_by_rank(const Checkpoint& checkpoint,
                                         std::span<const std::shared_ptr<const StoredShards>> shards)
{
    std::map<const StoredShards*, std::uint64_t> summed_item_bytes;
    for (std::size_t leaf = 0; leaf < shards.size(); ++leaf) {
        if (shards[leaf]) {
            summed_item_bytes[shards[leaf].get()] += item_bytes(checkpoint.leaves[leaf].type->dtype);
        }
    }
    std::vector<std::uint64_t> bytes(checkpoint.mesh.ranks());
    for (const auto& [shared, item] : summed_item_bytes) {
        for (std::size_t i = 0; i < shared->ranks.size(); ++i) {
            bytes[shared->ranks[i]] += shared->index.boxes()[i].element_count() * item;
        }
    }
    return bytes;
}

} // namespace shardscope
