#pragma once

#include "core/inspect/statistics.hpp"
#include "core/inspect/values/value_scale.hpp"

namespace shardscope {

/// Bin i counts the numbers from edges[i] up to edges[i + 1].
struct HistogramBins {
    enum class Kind : std::uint8_t {
        Even,     ///< The last bin holds its upper edge too.
        Integers, ///< One bin for each.
        Octaves,  ///< Of magnitudes, between powers of two. Zeros are in none.
    };

    Kind kind = Kind::Even;
    std::vector<double> edges;
    std::vector<std::uint64_t> counts;

    /// Bins are drawn equally wide.
    [[nodiscard]] std::vector<AxisTick> ticks(int most) const;
    /// For the heights of bars.
    [[nodiscard]] ValueScale count_scale(bool logarithmic) const;
    /// "0.25 to 0.5: 1,024 values (12.5%)"
    [[nodiscard]] std::string read_out(std::size_t bin, std::uint64_t total) const;
};

/// The histogram of the finite numbers of a whole tensor.
struct ValueHistogram {
    HistogramBins linear;
    HistogramBins logarithmic;
    /// The statistics of the numbers that were looked at, which may be a sample.
    Statistics statistics;
    bool sampled = false;

    /// "Exact · not drawn: 1 NaN, 12 zeros"
    [[nodiscard]] std::string status(const HistogramBins& shown) const;
};

/// Throws Corrupt for damage.
Statistics statistics_of(const LeafSlice& subject, const WorkOptions& options = {});

/// "min -1 · max 2 · mean 0.5 · deviation 0.25 · norm 12 · 3 zeros · 1 NaN"
std::string statistics_line(const Statistics& statistics);

/// Reads the tensor once. `statistics` must be those of the same tensor.
ValueHistogram exact_histogram(const LeafSlice& subject, const Statistics& statistics, const WorkOptions& options = {});

/// Nothing if a sample would be no quicker than reading all.
std::optional<ValueHistogram> sampled_histogram(const LeafSlice& subject, const WorkOptions& options = {});

} // namespace shardscope
