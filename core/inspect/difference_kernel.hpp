#pragma once

#include "core/model/dtype.hpp"

namespace shardscope {

/// As numpy.isclose(a, b, equal_nan=True): elements are the same if |a - b| <= absolute + relative * |b|.
struct Tolerance {
    double absolute = 0;
    double relative = 0;
};

/// How two tensors of one shape differ. Positions count elements in C order.
struct ElementErrors {
    struct Largest {
        double error = 0;
        std::int64_t position = 0;
    };

    /// Elements outside the tolerance.
    std::uint64_t differing = 0;
    /// Those among them at which either tensor is NaN or infinite.
    std::uint64_t not_finite = 0;
    std::optional<std::int64_t> first;
    /// |a - b| and |a - b| / |b|, over all finite pairs that are not equal, each where it first occurs.
    std::optional<Largest> absolute;
    std::optional<Largest> relative;

    void merge(const ElementErrors& other);
};

/// Elements of one dtype, which need not be aligned.
struct Elements {
    DType dtype;
    std::span<const std::byte> bytes;
};

/// Compares equally many elements, of which the first is at `position`. 64-bit integers are compared exactly.
ElementErrors compare_elements(Elements a, Elements b, std::int64_t position, Tolerance tolerance);

/// b - a for each element, or its magnitude for complex and packed ones; 0 where both are NaN or the same infinity.
void subtract_elements(Elements a, Elements b, double* out);

} // namespace shardscope
