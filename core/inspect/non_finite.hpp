#pragma once

#include "core/model/checkpoint.hpp"

#include <mutex>

namespace shardscope {

/// The NaNs and infinities of one tensor. A complex element counts once.
struct NonFinite {
    /// Position in Checkpoint::leaves.
    std::size_t leaf = 0;
    std::uint64_t nans = 0;
    std::uint64_t infinities = 0;
    /// The index of the first of either kind, in C order.
    Shape first;
    /// The lowest rank that holds `first`. Absent if every rank holds all of the tensor.
    std::optional<int> rank;
};

/// "'w' has 2 NaNs and 1 infinity, the first at [3, 0] on rank 1"
std::string describe(const Checkpoint& checkpoint, const NonFinite& found);

/// Takes in slabs of a checkpoint's tensors, each element once, in any order and from any thread.
class NonFiniteSearch {
public:
    /// `checkpoint` must outlive this.
    explicit NonFiniteSearch(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

    void add(std::size_t leaf, const Box& slab, std::span<const std::byte> bytes);

    /// In the order of the leaves, once all slabs are in. Without a trainer's bookkeeping, such as a best score.
    [[nodiscard]] std::vector<NonFinite> results() const;

private:
    const Checkpoint& checkpoint_;
    std::mutex mutex_;
    std::map<std::size_t, NonFinite> found_;
};

} // namespace shardscope
