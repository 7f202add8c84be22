#pragma once

#include "core/model/value.hpp"

namespace shardscope {

/// Little-endian numbers that a file keeps as metadata. A real scalar becomes a bool, an integer or a float. Since a
/// Value holds no array of numbers, anything else becomes text from which each number reads back exactly.
Value value_of_numbers(const TensorType& type, std::string_view bytes);

} // namespace shardscope
