#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace shardscope {

/// Ranks in runs of equal length, few enough to draw.
class RankBins {
public:
    static constexpr int max_bins = 32;

    explicit RankBins(int ranks = 1) : ranks_(ranks), width_((ranks + max_bins - 1) / max_bins) {}

    [[nodiscard]] int ranks() const { return ranks_; }
    [[nodiscard]] int count() const { return (ranks_ + width_ - 1) / width_; }
    [[nodiscard]] int bin_of(int rank) const { return rank / width_; }
    [[nodiscard]] int first(int bin) const { return bin * width_; }
    [[nodiscard]] int last(int bin) const;
    /// "rank 3" or "ranks 128–255"
    [[nodiscard]] std::string name(int bin) const;

private:
    int ranks_;
    int width_;
};

/// How every picture tells a rank from the others.
struct RankTint {
    /// In degrees.
    int hue = 0;
    bool is_darker = false;
};

RankTint rank_tint(int rank, int ranks);

struct LoadBar {
    std::uint64_t least_bytes = 0;
    std::uint64_t most_bytes = 0;
    /// "New ranks 0–127 load 1 MiB to 2 MiB each"
    std::string sentence;
};

/// One for each of RankBins(rank_bytes.size()).
std::vector<LoadBar> load_bars(std::span<const std::uint64_t> rank_bytes);

} // namespace shardscope
