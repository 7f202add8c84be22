#pragma once

#include "core/model/dtype.hpp"

#include <string>

namespace shardscope {

/// The little-endian element at `element` as a double. A complex or packed element gives its first component.
double to_double(DType dtype, const std::byte* element);

/// The second component of a complex or packed element, else 0.
double second_component(DType dtype, const std::byte* element);

/// Text that identifies the element: "true", "-3", "0.1", "nan", "1+2j". Integers are exact at any size.
std::string format_element(DType dtype, const std::byte* element);

} // namespace shardscope
