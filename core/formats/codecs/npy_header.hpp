#pragma once

#include "core/model/checkpoint.hpp"

namespace shardscope {

/// NumPy's little-endian type string, such as "<f4", for a dtype that NumPy itself has.
std::string numpy_type_string(DType dtype);

/// The start of a .npy file of version 1.0 in C order, padded so that the elements start at a multiple of 64 bytes.
std::string npy_header(const TensorType& type);

} // namespace shardscope
