#pragma once

#include "core/formats/source.hpp"
#include "core/run/progress.hpp"

#include <limits>

namespace shardscope {

/// Exact statistics of some numbers, in float64. All but the counts are of the finite ones, and NaN if there is none.
/// Complex elements count by their magnitudes, and a packed pair as two numbers.
class Statistics {
public:
    /// Takes in whole elements, which need not be aligned.
    void add(DType dtype, std::span<const std::byte> elements);
    void merge(const Statistics& other);

    [[nodiscard]] std::uint64_t count() const { return finite_ + nans_ + infinities_; }
    [[nodiscard]] std::uint64_t zeros() const { return zeros_; }
    [[nodiscard]] std::uint64_t nans() const { return nans_; }
    [[nodiscard]] std::uint64_t infinities() const { return infinities_; }

    [[nodiscard]] double minimum() const { return of_finite(minimum_); }
    [[nodiscard]] double maximum() const { return of_finite(maximum_); }
    [[nodiscard]] double mean() const { return of_finite(mean_); }
    /// Of the population, as numpy.std.
    [[nodiscard]] double deviation() const;
    /// Euclidean.
    [[nodiscard]] double norm() const;

private:
    friend struct StatisticsKernel;

    [[nodiscard]] double of_finite(long double number) const
    {
        return finite_ == 0 ? std::numeric_limits<double>::quiet_NaN() : static_cast<double>(number);
    }

    std::uint64_t finite_ = 0;
    std::uint64_t zeros_ = 0;
    std::uint64_t nans_ = 0;
    std::uint64_t infinities_ = 0;
    double minimum_ = 0;
    double maximum_ = 0;
    /// Wide enough for the square of any double.
    long double mean_ = 0;
    long double squared_deviations_ = 0;
};

struct ShardStatistics {
    /// Replicas stand once, under the lowest rank.
    Shard shard;
    Statistics statistics;
};

struct LeafStatistics {
    /// Position in Checkpoint::leaves.
    std::size_t leaf = 0;
    Statistics whole;
    /// In C order of their offsets. Empty unless asked for.
    std::vector<ShardStatistics> shards;
    /// If not empty, why the leaf could not be read; the statistics are then empty.
    std::string damage;
};

/// Reads the tensors among `leaves` once, and gives a result for each, in the same order. Damage is reported, not
/// thrown.
std::vector<LeafStatistics> gather_statistics(const Source& source, std::span<const std::size_t> leaves, bool by_shard,
                                              const WorkOptions& options = {});

} // namespace shardscope
