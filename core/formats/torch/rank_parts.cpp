#include "core/formats/torch/rank_parts.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/layout_pool.hpp"

namespace shardscope::torch {
namespace {

/// By dimension: where each range, as its offset and size, starts in the joined tensor.
using Starts = std::vector<std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t>>;

Shape joined_shape(const std::set<Box>& boxes, Starts& starts)
{
    Shape shape(starts.size());
    for (std::size_t d = 0; d < shape.size(); ++d) {
        for (const Box& box : boxes) {
            starts[d].try_emplace({box.offset[d], box.shape[d]});
        }
        for (auto& [range, start] : starts[d]) {
            start = shape[d];
            shape[d] += range.second;
        }
    }
    return shape;
}

std::shared_ptr<const RankParts> parts_of(const Leaf& leaf, const Mesh& mesh)
{
    const Shape& whole = leaf.type->shape;
    std::map<int, std::set<Box>> by_rank;
    for (Shard& shard : mesh.ranks() == 1 ? std::vector{Shard{0, Box::whole(whole)}} : shards_of(leaf, mesh)) {
        by_rank[shard.rank].insert(std::move(shard.box));
    }
    std::vector<Box> boxes;
    std::vector<RankParts::Place> places;
    std::map<int, Shape> shapes;
    for (const auto& [rank, own] : by_rank) {
        Starts starts(whole.size());
        const Shape& shape = shapes[rank] = joined_shape(own, starts);
        std::int64_t elements = 0;
        for (const Box& box : own) {
            if (box.empty()) {
                continue;
            }
            elements += box.element_count();
            boxes.push_back(box);
            Shape& offset = places.emplace_back(RankParts::Place{rank, box.offset}).offset;
            for (std::size_t d = 0; d < whole.size(); ++d) {
                offset[d] = starts[d].at({box.offset[d], box.shape[d]});
            }
        }
        if (!Box::whole(shape).lies_within(whole) || elements != element_count(shape)) {
            fail(ErrorKind::Conflict, "the shards that rank {} has of {} do not join into one tensor; use {}", rank,
                 named(leaf), remedy("shard"));
        }
    }
    return std::make_shared<const RankParts>(
        RankParts{BoxIndex(std::move(boxes)), std::move(places), std::move(shapes)});
}

} // namespace

std::vector<std::shared_ptr<const RankParts>> rank_parts(const Checkpoint& target)
{
    LayoutMemo<std::shared_ptr<const RankParts>> memo;
    std::vector<std::shared_ptr<const RankParts>> by_leaf(target.leaves.size());
    for (std::size_t i = 0; i < by_leaf.size(); ++i) {
        if (const Leaf& leaf = target.leaves[i]; leaf.has_data()) {
            const auto compute = [&] { return parts_of(leaf, target.mesh); };
            by_leaf[i] = leaf.rank ? compute() : memo.get(leaf.layout, leaf.type->shape, compute);
        }
    }
    return by_leaf;
}

Location rank_file_path(const Location& path, int rank, const Mesh& mesh)
{
    return mesh.ranks() == 1 ? path : path / fmt::format("consolidated.{:02}.pth", rank);
}

} // namespace shardscope::torch
