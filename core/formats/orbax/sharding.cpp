#include "core/formats/orbax/sharding.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/layout_pool.hpp"

#include <algorithm>
#include <numeric>

namespace shardscope::orbax {
namespace {

bool same_mesh(const Sharding& a, const Sharding& b)
{
    return a.mesh == b.mesh && a.devices == b.devices;
}

const Sharding& main_sharding(const LeafShardings& shardings)
{
    std::vector<const Sharding*> distinct;
    std::map<const Sharding*, std::size_t> uses;
    for (const auto& [leaf, sharding] : shardings) {
        if (uses[sharding.get()]++ == 0) {
            distinct.push_back(sharding.get());
        }
    }
    const auto identity = [](const Sharding* sharding) {
        return std::pair(sharding->mesh.to_string(), sharding->devices);
    };
    std::map<decltype(identity(nullptr)), std::size_t> mesh_uses;
    for (const Sharding* sharding : distinct) {
        mesh_uses[identity(sharding)] += uses[sharding];
    }
    return **std::ranges::max_element(distinct, {}, [&](const Sharding* sharding) {
        return std::pair(sharding->mesh.ranks(), mesh_uses[identity(sharding)]);
    });
}

/// The rank in `main` of each position of `other`: that of the same device, or else the position itself.
std::vector<int> ranks_within(const Sharding& main, const Sharding& other)
{
    std::map<std::int64_t, int> rank_of_device;
    for (std::size_t rank = 0; rank < main.devices.size(); ++rank) {
        rank_of_device[main.devices[rank]] = static_cast<int>(rank);
    }
    std::vector<int> ranks;
    for (const std::int64_t device : other.devices) {
        if (auto known = rank_of_device.extract(device)) {
            ranks.push_back(known.mapped());
        }
    }
    if (std::ssize(ranks) != other.mesh.ranks()) {
        ranks.resize(other.mesh.ranks());
        std::iota(ranks.begin(), ranks.end(), 0);
    }
    return ranks;
}

Layout layout_on(const Sharding& main, const Sharding& sharding, const Shape& shape)
{
    if (sharding.rule.dimensions.empty() && sharding.mesh.ranks() == main.mesh.ranks()) {
        return {};
    }
    if (same_mesh(main, sharding)) {
        return sharding.rule;
    }
    const std::vector<int> ranks = ranks_within(main, sharding);
    Layout layout{.listed = shards_of(sharding.rule, sharding.mesh, shape)};
    for (Shard& shard : layout.listed) {
        shard.rank = ranks[shard.rank];
    }
    std::ranges::sort(layout.listed);
    return layout;
}

} // namespace

void apply_shardings(Checkpoint& checkpoint, const LeafShardings& shardings)
{
    if (shardings.empty()) {
        return;
    }
    const Sharding& main = main_sharding(shardings);
    checkpoint.mesh = main.mesh;
    LayoutPool pool;
    std::map<std::pair<const Sharding*, Shape>, LayoutPtr> layouts;
    for (const auto& [position, sharding] : shardings) {
        Leaf& leaf = checkpoint.leaves[position];
        if (!leaf.type) {
            continue;
        }
        const Shape& shape = leaf.type->shape;
        LayoutPtr& layout = layouts[{sharding.get(), shape}];
        if (!layout) {
            if (const auto fault = layout_fault(sharding->rule, sharding->mesh, shape)) {
                add_notice(checkpoint, say("{} is shown as replicated, because its saved sharding does not fit it: {}.",
                                           quoted_name(leaf), *fault));
                continue;
            }
            layout = pool.intern(layout_on(main, *sharding, shape));
        }
        leaf.layout = layout;
    }
}

} // namespace shardscope::orbax
