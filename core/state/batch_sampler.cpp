#include "core/state/batch_sampler.hpp"

#include "core/model/fail.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace shardscope {
namespace {

std::int64_t divide_up(std::int64_t count, std::int64_t divisor)
{
    return (count + divisor - 1) / divisor;
}

std::vector<PositionRange> unconsumed(const LoaderState& state)
{
    std::vector<PositionRange> gaps;
    std::int64_t reached = 0;
    for (const auto& [begin, end] : state.consumed) {
        if (begin > reached) {
            gaps.push_back({reached, begin});
        }
        reached = end;
    }
    if (reached < state.items) {
        gaps.push_back({reached, state.items});
    }
    return gaps;
}

std::vector<PositionRange> joined(std::vector<PositionRange> ranges)
{
    std::ranges::sort(ranges);
    std::vector<PositionRange> runs;
    for (const PositionRange& range : ranges) {
        if (!runs.empty() && runs.back().end == range.begin) {
            runs.back().end = range.end;
        } else {
            runs.push_back(range);
        }
    }
    return runs;
}

} // namespace

BatchSampler::BatchSampler(LoaderState state) : state_(std::move(state))
{
    validate(state_);
    gaps_ = unconsumed(state_);
    first_slots_.reserve(gaps_.size());
    for (const auto& [begin, end] : gaps_) {
        first_slots_.push_back(slots_);
        slots_ += end - begin;
    }
    padding_ = state_.pad ? divide_up(slots_, state_.ranks) * state_.ranks - slots_ : 0;
}

std::int64_t BatchSampler::block_start(std::int64_t rank) const
{
    const std::int64_t per_step = state_.ranks * state_.batch_size;
    return slots_ / per_step * state_.batch_size * rank + std::min(rank * state_.batch_size, slots_ % per_step);
}

/// The slots of a rank before any are dropped. No rank has more than the one before it.
std::int64_t BatchSampler::share(std::int64_t rank) const
{
    return state_.layout == LoaderLayout::Block ? block_start(rank + 1) - block_start(rank)
                                                : divide_up(slots_ + padding_ - rank, state_.ranks);
}

std::int64_t BatchSampler::batches(std::int64_t rank) const
{
    if (rank < 0 || rank >= state_.ranks) {
        fail(ErrorKind::Usage, "the loader has ranks 0 to {}, but not {}", state_.ranks - 1, rank);
    }
    const std::int64_t slots = share(state_.drop_uneven ? state_.ranks - 1 : rank);
    return state_.drop_last ? slots / state_.batch_size : divide_up(slots, state_.batch_size);
}

std::int64_t BatchSampler::delivered(std::int64_t rank, std::int64_t steps) const
{
    return std::min(share(rank), std::clamp<std::int64_t>(steps, 0, batches(rank)) * state_.batch_size);
}

std::size_t BatchSampler::gap_of(std::int64_t slot) const
{
    return static_cast<std::size_t>(std::ranges::upper_bound(first_slots_, slot) - first_slots_.begin()) - 1;
}

std::vector<std::int64_t> BatchSampler::positions(std::int64_t rank, std::int64_t step) const
{
    const std::int64_t first = delivered(rank, step);
    std::vector<std::int64_t> batch(delivered(rank, step + 1) - first);
    for (std::int64_t i = 0; i < std::ssize(batch); ++i) {
        const std::int64_t slot =
            state_.layout == LoaderLayout::Block ? block_start(rank) + first + i : rank + (first + i) * state_.ranks;
        const std::size_t gap = gap_of(slot);
        batch[i] = slot < slots_ ? gaps_[gap].begin + slot - first_slots_[gap] : (slot - slots_) % state_.items;
    }
    return batch;
}

void BatchSampler::add_slots(std::vector<PositionRange>& ranges, std::int64_t begin, std::int64_t end) const
{
    while (begin < std::min(end, slots_)) {
        const std::size_t gap = gap_of(begin);
        const std::int64_t position = gaps_[gap].begin + begin - first_slots_[gap];
        const std::int64_t length = std::min(end - begin, gaps_[gap].end - position);
        ranges.push_back({position, position + length});
        begin += length;
    }
}

LoaderState BatchSampler::after(std::int64_t steps) const
{
    LoaderState state = state_;
    const std::int64_t ranks = state.ranks;
    if (state.layout == LoaderLayout::Block) {
        for (std::int64_t rank = 0; rank < ranks; ++rank) {
            add_slots(state.consumed, block_start(rank), block_start(rank) + delivered(rank, steps));
        }
    } else {
        // A row is one slot of each rank. Only in the last step can some ranks take a row that the others do not.
        const std::int64_t whole_rows = delivered(ranks - 1, steps);
        add_slots(state.consumed, 0, whole_rows * ranks);
        std::int64_t takers = ranks;
        for (std::int64_t row = whole_rows; row < delivered(0, steps); ++row) {
            while (delivered(takers - 1, steps) <= row) {
                --takers;
            }
            add_slots(state.consumed, row * ranks, row * ranks + takers);
        }
    }
    state.consumed = joined(std::move(state.consumed));
    return state;
}

std::vector<PositionRange> BatchSampler::dropped() const
{
    return unconsumed(after(steps()));
}

std::int64_t BatchSampler::repeated() const
{
    // The padding is in the last row, which all ranks deliver or none.
    return delivered(0, steps()) == share(0) ? padding_ : 0;
}

EpochOrder::EpochOrder(const LoaderState& state)
{
    if (!state.shuffle) {
        return;
    }
    if (state.items > max_shuffled_items) {
        fail(ErrorKind::Unsupported,
             "{} items are more than the {} that can be shuffled; shuffle shards of them instead", state.items,
             max_shuffled_items);
    }
    shuffled_.resize(state.items);
    std::iota(shuffled_.begin(), shuffled_.end(), 0U);
    // Like PyTorch's generator, it uses the low 32 bits of the seed.
    std::mt19937 engine(static_cast<std::uint32_t>(state.seed) + static_cast<std::uint32_t>(state.epoch));
    for (std::size_t i = 0; i + 1 < shuffled_.size(); ++i) {
        std::swap(shuffled_[i], shuffled_[i + engine() % (shuffled_.size() - i)]);
    }
}

std::vector<std::int64_t> EpochOrder::items_at(std::vector<std::int64_t> positions) const
{
    if (!shuffled_.empty()) {
        for (std::int64_t& position : positions) {
            position = shuffled_.at(position);
        }
    }
    return positions;
}

} // namespace shardscope
