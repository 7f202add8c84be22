#include "core/run/write/read_back.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/same_value.hpp"
#include "core/model/slabs.hpp"
#include "core/model/text.hpp"
#include "core/run/engine/shared_readers.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace shardscope {
namespace {

/// Makes `walk` compare its slabs with `other`, and call `differ` with the first element that is not the same.
void compare_with(LeafWalk& walk, LeafRef other, std::function<void(const std::string&)> differ)
{
    walk.beside = other;
    walk.compare = [item = static_cast<std::int64_t>(item_bytes(walk.type.dtype)), differ = std::move(differ)](
                       const Box& slab, std::span<const std::byte> ours, std::span<const std::byte> theirs) {
        if (std::memcmp(ours.data(), theirs.data(), ours.size()) != 0) {
            const auto position = (std::ranges::mismatch(ours, theirs).in1 - ours.begin()) / item;
            Shape index = boxes_of_flat_range(slab.shape, position, position + 1).front().offset;
            std::ranges::transform(index, slab.offset, index.begin(), std::plus{});
            differ(describe(index));
        }
    };
}

/// The leaf's value, or the number in it if it is a tensor with no dimension.
Value value_at(const Source& source, std::size_t position)
{
    const Leaf& leaf = source.checkpoint().leaves[position];
    if (leaf.kind == LeafKind::Value) {
        return leaf.value;
    }
    if (leaf.kind != LeafKind::Tensor || !leaf.type || !leaf.type->shape.empty()) {
        return Bytes{"not a value"};
    }
    std::array<std::byte, 16> element{};
    source.read(position, {}, std::span(element).first(leaf.size_bytes()));
    switch (class_of(leaf.type->dtype)) {
    case DTypeClass::Bool: return element[0] != std::byte{0};
    case DTypeClass::Float: return to_double(leaf.type->dtype, element.data());
    default: return parse_integer(format_element(leaf.type->dtype, element.data())).value_or(0);
    }
}

bool reads_back_as(const Value& found, const Value& wanted, std::string_view format)
{
    return same_value(found, wanted) ||
           (traits_of(format).blurs_empty_containers && std::holds_alternative<EmptyContainer>(found) &&
            std::holds_alternative<EmptyContainer>(wanted));
}

} // namespace

bool holds_value(const Source& source, std::size_t leaf, const Value& value)
{
    return reads_back_as(value_at(source, leaf), value, source.checkpoint().format);
}

void require_equal_copies(const Plan& plan, std::span<const Source* const> sources, Workers& workers, int member,
                          int members)
{
    std::vector<std::pair<LeafRef, LeafRef>> pairs;
    std::uint64_t total_bytes = 0;
    const auto leaf_at = [&](LeafRef ref) -> const Leaf& { return sources[ref.source]->checkpoint().leaves[ref.leaf]; };
    int turn = 0;
    for (const PlanEntry& entry : plan.entries) {
        for (const LeafRef copy : entry.equal_copies) {
            if (turn++ % members != member) {
                continue;
            }
            pairs.emplace_back(*entry.origin, copy);
            total_bytes += leaf_at(copy).size_bytes();
        }
    }
    if (pairs.empty()) {
        return;
    }
    workers.begin(Phase::Verifying, total_bytes);
    auto next = pairs.begin();
    walk_leaves(workers, sources, [&]() -> std::optional<LeafWalk> {
        if (next == pairs.end()) {
            return std::nullopt;
        }
        const auto [origin, copy] = *next++;
        LeafWalk walk = whole_leaf(sources[copy.source]->checkpoint(), copy);
        compare_with(walk, origin, [&first = leaf_at(origin), &other = leaf_at(copy)](const std::string& index) {
            if (!first.rank || !other.rank) {
                fail(ErrorKind::Conflict,
                     "{} differs from {} at {}, so the two are not tied; to keep both, give a {} whose "
                     "tie_word_embeddings is false",
                     named(other), named(first), index, remedy("config"));
            }
            fail(ErrorKind::Conflict,
                 "{} differs between ranks {} and {} at {}, so it is not replicated; use {} with keep or copy:RANK",
                 leaf_name(first.path), *first.rank, *other.rank, index, option_name("per-rank"));
        });
        return walk;
    });
}

void require_result_matches(const Plan& plan, std::span<const Source* const> sources, const Source& result,
                            Workers& workers, const std::function<std::vector<Region>(std::size_t leaf)>& regions_of)
{
    const std::vector<Leaf>& found = result.checkpoint().leaves;
    std::map<std::pair<std::string_view, std::optional<int>>, std::size_t> positions;
    for (std::size_t i = 0; i < found.size(); ++i) {
        positions.emplace(std::pair<std::string_view, std::optional<int>>(found[i].path, found[i].rank), i);
    }
    const auto differ = [&](const Leaf& leaf, const std::string& how) {
        fail(ErrorKind::Corrupt, "{} was read back, and {} {}; nothing was published",
             file_name(result.checkpoint().location), named(leaf), how);
    };

    const bool has_placeholders = traits_of(plan.target.format).placeholders == FormatTraits::Placeholders::Kept;
    std::vector both(sources.begin(), sources.end());
    both.push_back(&result);
    PartUses uses;
    for (const PlanEntry& each : plan.entries) {
        for (const Region& region : each.pieces.empty() ? std::vector<Region>() : regions_of(*each.target)) {
            uses.add(sources, each.pieces, region.box);
        }
    }
    auto entry = plan.entries.begin();
    LeafWalk walk;
    std::vector<Region> regions;
    const auto next = [&]() -> std::optional<LeafWalk> {
        for (; regions.empty() && entry != plan.entries.end(); ++entry) {
            if (!entry->target || (entry->verdict == Verdict::Placeholder && !has_placeholders)) {
                continue;
            }
            const Leaf& wanted = plan.target.leaves[*entry->target];
            const auto position = positions.find({wanted.path, wanted.rank});
            if (position == positions.end()) {
                differ(wanted, "is not there");
            }
            const Leaf& leaf = found[position->second];
            if (wanted.kind == LeafKind::Value
                    ? !holds_value(result, position->second, wanted.value)
                    : leaf.kind != wanted.kind || (wanted.has_data() && leaf.type != wanted.type)) {
                differ(wanted, "has another kind, type or value than was planned");
            }
            if (!entry->pieces.empty()) {
                walk = {*wanted.type, entry->pieces};
                compare_with(walk, {sources.size(), position->second}, [&](const std::string& index) {
                    differ(wanted, fmt::format("differs from its source at {}", index));
                });
                regions = regions_of(*entry->target);
            }
        }
        if (regions.empty()) {
            return std::nullopt;
        }
        walk.region = regions.back().box;
        regions.pop_back();
        return walk;
    };
    walk_leaves(workers, both, next, {.uses = &uses});
}

} // namespace shardscope
