#include "core/plan/checked_bytes.hpp"

#include "core/model/box_index.hpp"
#include "core/model/format_traits.hpp"
#include "core/plan/piece.hpp"

#include <algorithm>
#include <map>

namespace shardscope {

void count_checked_bytes(Plan& plan, std::span<const Checkpoint* const> sources)
{
    struct Taken {
        PlanEntry* first = nullptr;
        std::vector<Box> boxes;
        std::int64_t elements = 0;
    };
    std::vector<bool> checks_shards(sources.size());
    std::transform(sources.begin(), sources.end(), checks_shards.begin(), [](const Checkpoint* source) {
        return source->has_checksums && !source->computed && traits_of(source->format).checks_whole_shards;
    });
    std::map<LeafRef, Taken> parts;
    for (PlanEntry& entry : plan.entries) {
        for (const Piece& piece : entry.pieces) {
            if (piece.is_fill || !checks_shards[piece.origin.source]) {
                continue;
            }
            const Shape& shape = sources[piece.origin.source]->leaves[piece.origin.leaf].type->shape;
            if (piece.from.element_count() < element_count(shape)) {
                Taken& taken = parts.try_emplace(piece.origin, Taken{&entry}).first->second;
                taken.boxes.push_back(saved_hull(piece, shape, piece.from));
                taken.elements += piece.from.element_count();
            }
        }
    }
    for (auto& [origin, taken] : parts) {
        const Checkpoint& source = *sources[origin.source];
        const Leaf& saved = source.leaves[origin.leaf];
        if (taken.elements >= element_count(saved.type->shape) || !saved.damage.empty()) {
            continue;
        }
        const BoxIndex index(std::move(taken.boxes));
        std::int64_t checked = 0;
        for (const Shard& shard : distinct_shards(*saved.layout, source.mesh, saved.type->shape)) {
            checked += index.overlapping(shard.box).empty() ? 0 : shard.box.element_count();
        }
        const std::uint64_t more = std::max<std::int64_t>(checked - taken.elements, 0) * item_bytes(saved.type->dtype);
        taken.first->bytes.read += more;
        plan.totals.read += more;
    }
}

} // namespace shardscope
