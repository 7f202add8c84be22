#pragma once

#include "core/inspect/values/value_slice.hpp"

namespace shardscope {

/// A label on an axis or a colour bar, at a fraction of its length.
struct AxisTick {
    double at = 0;
    std::string label;
    /// The number at the tick. Only ValueScale::ticks sets it.
    double number = 0;
};

/// Places finite numbers between 0 and 1.
struct ValueScale {
    double low = 0;
    double high = 1;
    /// If not 0, the scale is logarithmic in magnitudes above this and linear below, so that it takes either sign.
    double linear_below = 0;

    /// Where `number` lies along the scale, from 0 to 1; one half if the scale has no width.
    [[nodiscard]] double fraction(double number) const;
    /// Round numbers, rising and at least about 1 / `most` apart.
    [[nodiscard]] std::vector<AxisTick> ticks(int most) const;
};

/// For a scale of counts: "0", "500", "20 k", "1.5 M".
std::vector<AxisTick> count_ticks(const ValueScale& scale, int most);

/// Round indices, each at the middle of its element.
std::vector<AxisTick> index_ticks(IndexRange range, int most);

/// Four significant digits, or all of a whole number below 10^9.
std::string short_number(double number);

} // namespace shardscope
