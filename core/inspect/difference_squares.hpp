#pragma once

#include "core/inspect/difference_kernel.hpp"

namespace shardscope {

/// The sums behind LeafDiff::relative_norm, wide enough for the square of any double.
struct DifferenceSquares {
    /// Of |a - b|², over the finite pairs.
    long double gap = 0;
    /// Of |b|², over the finite elements.
    long double size = 0;

    void merge(const DifferenceSquares& other)
    {
        gap += other.gap;
        size += other.size;
    }
};

/// Of equally many elements. It shares its loops' helpers with compare_elements, in difference_kernel.cpp.
DifferenceSquares sum_squares(Elements a, Elements b);

} // namespace shardscope
