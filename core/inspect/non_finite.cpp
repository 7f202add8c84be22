#include "core/inspect/non_finite.hpp"

#include "core/inspect/lanes.hpp"
#include "core/inspect/numbers.hpp"
#include "core/model/fail.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace shardscope {
namespace {

/// The parts of a complex number are looked at alone, since the magnitude of finite ones can overflow.
DType part_dtype(DType dtype)
{
    switch (dtype) {
    case DType::Complex32: return DType::Float16;
    case DType::Complex64: return DType::Float32;
    case DType::Complex128: return DType::Float64;
    default: return dtype;
    }
}

/// Adding one to an exponent of all ones carries into the sign bit. With no branch, the loop is vectorised.
bool all_finite(const std::array<double, block_numbers>& numbers)
{
    constexpr std::uint64_t exponent_one = std::uint64_t{1} << 52U;
    std::uint64_t carries = 0;
    for (const double number : numbers) {
        carries |= (std::bit_cast<std::uint64_t>(number) & (0x7FFU * exponent_one)) + exponent_one;
    }
    return carries >> 63U == 0;
}

/// Trainers keep infinity as the best score so far, and Megatron saves the gaps in its buckets uninitialised.
bool may_be_infinite(const Checkpoint& checkpoint, const Leaf& leaf)
{
    static const RE2 bookkeeping(R"(^([^/]+/)?(callbacks|lr_schedulers?)/|^loops/|\.bucket_idx_\d+\.)", RE2::Latin1);
    static const RE2 score(R"((?i)(^|[/._])best([/._]|$))", RE2::Latin1);
    const auto member = checkpoint.step ? checkpoint.step->member_with(leaf.path) : std::nullopt;
    const bool is_scalar = element_count(leaf.type->shape) == 1;
    const bool is_state = member && checkpoint.step->members[*member].role == StepMember::Role::State;
    return RE2::PartialMatch(leaf.path, bookkeeping) ||
           (is_scalar && (is_state || RE2::PartialMatch(leaf.path, score)));
}

Shape index_in(const Box& slab, std::int64_t position)
{
    Shape index = slab.offset;
    for (std::size_t d = index.size(); d-- > 0; position /= slab.shape[d]) {
        index[d] += position % slab.shape[d];
    }
    return index;
}

std::optional<int> rank_holding(const Leaf& leaf, const Mesh& mesh, const Shape& index)
{
    const Box element{index, Shape(index.size(), 1)};
    std::optional<int> lowest;
    int whole_copies = 0;
    for (const Shard& shard : shards_of(leaf, mesh)) {
        if (overlaps(shard.box, element)) {
            lowest = std::min(lowest.value_or(shard.rank), shard.rank);
            whole_copies += shard.box.shape == leaf.type->shape ? 1 : 0;
        }
    }
    return whole_copies == mesh.ranks() ? leaf.rank : lowest;
}

} // namespace

std::string describe(const Checkpoint& checkpoint, const NonFinite& found)
{
    const Leaf& leaf = checkpoint.leaves[found.leaf];
    std::vector<std::string> counts;
    if (found.nans > 0) {
        counts.push_back(count_of(found.nans, "NaN"));
    }
    if (found.infinities > 0) {
        counts.push_back(count_of(found.infinities, "infinity", "infinities"));
    }
    const char* const which = found.nans + found.infinities > 1 ? ", the first" : "";
    return fmt::format("{} has {}{}{}", printable(quoted_name(leaf)), join(counts, " and "),
                       found.first.empty() ? "" : fmt::format("{} at {}", which, describe(found.first)),
                       found.rank && !leaf.rank ? fmt::format(" on rank {}", *found.rank) : "");
}

void NonFiniteSearch::add(std::size_t leaf, const Box& slab, std::span<const std::byte> bytes)
{
    const DType whole = checkpoint_.leaves[leaf].type->dtype;
    const DType dtype = part_dtype(whole);
    if (class_of(dtype) != DTypeClass::Float) {
        return;
    }
    const std::size_t item = item_bytes(dtype);
    const std::size_t parts = item_bytes(whole) / item;
    NonFinite here{leaf};
    std::array<double, block_numbers> numbers{};
    for (std::size_t start = 0; start < bytes.size() / item; start += block_numbers) {
        const std::size_t count = std::min(block_numbers, bytes.size() / item - start);
        widen(dtype, bytes.data() + start * item, count, numbers.data());
        if (all_finite(numbers)) {
            continue;
        }
        for (std::size_t i = 0; i < count; i += parts) {
            const bool is_nan = std::isnan(numbers[i]) || std::isnan(numbers[i + parts - 1]);
            if (is_nan || std::isinf(numbers[i]) || std::isinf(numbers[i + parts - 1])) {
                if (here.nans + here.infinities == 0) {
                    here.first = index_in(slab, static_cast<std::int64_t>((start + i) / parts));
                }
                ++(is_nan ? here.nans : here.infinities);
            }
        }
    }
    if (here.nans + here.infinities == 0) {
        return;
    }
    const std::scoped_lock lock(mutex_);
    if (const auto [entry, is_new] = found_.try_emplace(leaf, here); !is_new) {
        entry->second.nans += here.nans;
        entry->second.infinities += here.infinities;
        entry->second.first = std::min(entry->second.first, here.first);
    }
}

std::vector<NonFinite> NonFiniteSearch::results() const
{
    std::vector<NonFinite> all;
    all.reserve(found_.size());
    for (const auto& [leaf, found] : found_) {
        if (may_be_infinite(checkpoint_, checkpoint_.leaves[leaf])) {
            continue;
        }
        all.emplace_back(found).rank = rank_holding(checkpoint_.leaves[leaf], checkpoint_.mesh, found.first);
    }
    return all;
}

} // namespace shardscope
