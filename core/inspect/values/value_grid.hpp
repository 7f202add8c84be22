#pragma once

#include "core/inspect/values/value_tile.hpp"
#include "core/run/progress.hpp"

#include <limits>

namespace shardscope {

/// What is kept of the numbers that fall in one cell of a picture: enough that no odd one is lost.
struct ValueCell {
    /// The range of the cell's finite numbers.
    double minimum = std::numeric_limits<double>::infinity();
    double maximum = -std::numeric_limits<double>::infinity();
    double mean = 0;
    std::int64_t finite = 0;
    bool has_nan = false;
    bool has_plus_infinity = false;
    bool has_minus_infinity = false;

    static ValueCell of(std::span<const double> numbers);
    void merge(const ValueCell& other);

    [[nodiscard]] bool is_all_finite() const { return !has_nan && !has_plus_infinity && !has_minus_infinity; }
};

/// A range cut into cells of `step` indices; the last may have fewer.
struct GridAxis {
    IndexRange range;
    std::int64_t step = 1;

    static GridAxis of(IndexRange range, int most_cells);

    [[nodiscard]] int cells() const { return static_cast<int>((range.count + step - 1) / step); }
    [[nodiscard]] int cell_of(std::int64_t index) const { return static_cast<int>((index - range.first) / step); }
    [[nodiscard]] IndexRange part(int cell) const;
};

/// A window of a slice, reduced to as many cells as a picture has room for.
struct ValueGrid {
    ValueSlice slice;
    GridAxis rows;
    GridAxis columns;
    /// Row by row.
    std::vector<ValueCell> cells;
    ValueCell total;
    /// Set if the cells stand for a few of their elements.
    bool sampled = false;
    /// The elements themselves, if each has a cell of its own.
    std::optional<ValueTile> tile;
    std::vector<ShardWindow> shards;

    [[nodiscard]] SliceWindow window() const { return {rows.range, columns.range}; }
    [[nodiscard]] SliceWindow window_of(int cell) const;

    /// The first cell with a NaN, else with an infinity, else with the number that is furthest from the mean.
    [[nodiscard]] int most_striking() const;

    /// "[3, 7] = 0.25 · rank 1" or "[0:8, 16:32]: -0.5 to 0.75, mean 0.01 · holds NaN"
    [[nodiscard]] std::string read_out(int cell) const;
    /// "Exact · 8 × 16 values a cell" or "Sampled"
    [[nodiscard]] std::string status() const;
};

/// The most cells that a picture has room for. More than 1,024 either way are not made, or 4,096 for a vector.
struct GridSize {
    int rows = 1;
    int columns = 1;
};

/// Reads every element of `window`, in fixed memory.
ValueGrid exact_grid(const LeafSlice& subject, const SliceWindow& window, GridSize room,
                     const WorkOptions& options = {});

/// Reads a few evenly spread runs. Nothing if that would be no quicker than exact_grid: the window is small, or
/// its chunks can only be decoded from their start.
std::optional<ValueGrid> sampled_grid(const LeafSlice& subject, const SliceWindow& window, GridSize room,
                                      const WorkOptions& options = {});

} // namespace shardscope
