#pragma once

#include "core/model/value.hpp"

#include <cmath>

namespace shardscope {

/// Like ==, except that NaN is the same as NaN and 0.0 is not the same as -0.0.
inline bool same_value(const Value& a, const Value& b)
{
    const auto* x = std::get_if<double>(&a);
    const auto* y = std::get_if<double>(&b);
    if (x == nullptr || y == nullptr) {
        return a == b;
    }
    return std::isnan(*x) ? std::isnan(*y) : *x == *y && std::signbit(*x) == std::signbit(*y);
}

} // namespace shardscope
