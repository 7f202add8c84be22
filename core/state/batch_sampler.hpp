#pragma once

#include "core/state/loader_state.hpp"

#include <limits>

namespace shardscope {

/// The largest order that is drawn. Past it, 32-bit draws are too coarse for a fair shuffle.
inline constexpr std::int64_t max_shuffled_items = std::numeric_limits<std::uint32_t>::max() / 20 - 1;

/// Deals the positions that a state has not consumed to its ranks. It holds no order, so its cost does not grow with
/// the number of items. Steps count from the state, and in each one every rank takes a batch or has none left.
class BatchSampler {
public:
    /// Throws as validate(LoaderState) does.
    explicit BatchSampler(LoaderState state);

    /// Until the epoch ends.
    [[nodiscard]] std::int64_t steps() const { return batches(0); }
    [[nodiscard]] std::int64_t batches(std::int64_t rank) const;

    /// One batch, for EpochOrder to turn into items. Empty if the rank has none in that step.
    [[nodiscard]] std::vector<std::int64_t> positions(std::int64_t rank, std::int64_t step) const;

    /// The state once all ranks have taken so many steps.
    [[nodiscard]] LoaderState after(std::int64_t steps) const;

    /// What the drop options keep from being delivered in this epoch.
    [[nodiscard]] std::vector<PositionRange> dropped() const;
    /// How many deliveries are padding, and so repeat an item.
    [[nodiscard]] std::int64_t repeated() const;

private:
    [[nodiscard]] std::int64_t share(std::int64_t rank) const;
    [[nodiscard]] std::int64_t block_start(std::int64_t rank) const;
    [[nodiscard]] std::int64_t delivered(std::int64_t rank, std::int64_t steps) const;
    [[nodiscard]] std::size_t gap_of(std::int64_t slot) const;
    void add_slots(std::vector<PositionRange>& ranges, std::int64_t begin, std::int64_t end) const;

    LoaderState state_;
    /// What is not consumed. Its positions, counted from 0, are the slots that the layouts deal.
    std::vector<PositionRange> gaps_;
    std::vector<std::int64_t> first_slots_;
    std::int64_t slots_ = 0;
    std::int64_t padding_ = 0;
};

/// The item at each position of one epoch. Shuffled, it takes four bytes an item.
class EpochOrder {
public:
    /// Throws Unsupported past max_shuffled_items.
    explicit EpochOrder(const LoaderState& state);

    [[nodiscard]] std::vector<std::int64_t> items_at(std::vector<std::int64_t> positions) const;

private:
    std::vector<std::uint32_t> shuffled_;
};

} // namespace shardscope
