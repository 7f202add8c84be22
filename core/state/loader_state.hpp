#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

inline constexpr std::int64_t max_loader_items = std::int64_t{1} << 60;
inline constexpr std::int64_t max_loader_batch_size = std::int64_t{1} << 24;

enum class LoaderLayout : std::uint8_t {
    Block,   ///< GraphBolt's: each rank takes one run of the order.
    Strided, ///< PyTorch's: of W ranks, rank r takes positions r, r + W, ...
};

std::string_view name_of(LoaderLayout layout);
/// Throws Usage.
LoaderLayout parse_loader_layout(std::string_view name);

/// Positions in an epoch's order, half-open.
struct PositionRange {
    std::int64_t begin = 0;
    std::int64_t end = 0;

    auto operator<=>(const PositionRange&) const = default;
};

/// Where the data loaders of all ranks stand. Ranks step together, so each of them has this same value.
/// To resume elsewhere, change `ranks` or `batch_size`: what is not consumed is dealt out again.
struct LoaderState {
    std::int64_t items = 0;
    /// Any UTF-8 text that changes when the dataset does. Empty if it is not known.
    std::string fingerprint;

    /// The order is torch.randperm's for `seed + epoch` if set, and else 0, 1, 2, ...
    bool shuffle = false;
    std::int64_t seed = 0;
    std::int64_t epoch = 0;

    LoaderLayout layout = LoaderLayout::Block;
    /// Removes a rank's short batch.
    bool drop_last = false;
    /// Cuts every rank to the last rank's number of batches.
    bool drop_uneven = false;
    /// For the strided layout: repeats the order's first items until all ranks have equally many, as PyTorch does.
    bool pad = false;

    /// For each rank.
    std::int64_t batch_size = 1;
    std::int64_t ranks = 1;

    /// Rising, and neither empty nor overlapping.
    std::vector<PositionRange> consumed;

    bool operator==(const LoaderState&) const = default;
};

std::int64_t count_positions(const std::vector<PositionRange>& ranges);

/// Throws Usage for a state that makes no sense or passes a limit.
void validate(const LoaderState& state);

/// Throws Conflict if `state` was saved for another dataset. An empty fingerprint on either side matches any.
void require_same_dataset(const LoaderState& state, std::int64_t items, std::string_view fingerprint);

/// The state of torchdata loaders over PyTorch's distributed sampler, each of which has handed out `samples_yielded`.
/// `run` says what torchdata does not save: the items, the ranks at the time, the epoch and the shuffling.
LoaderState from_torchdata(LoaderState run, std::int64_t samples_yielded);

} // namespace shardscope
