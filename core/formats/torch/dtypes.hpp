#pragma once

#include "core/model/dtype.hpp"

#include <string>

namespace shardscope::torch {

/// Of "torch.float32", or an alias such as "torch.half". Nothing for a quantised or unknown type.
std::optional<DType> dtype_named(std::string_view name);

/// "torch.float32"; nothing for a type that torch lacks.
std::optional<std::string> dtype_name(DType dtype);

/// The element type of "torch.FloatStorage" or "torch.cuda.FloatStorage". An untyped storage holds uint8, and a
/// quantised one its integers.
std::optional<DType> storage_dtype(std::string_view class_name);

/// "torch.FloatStorage"; nothing for a type that torch keeps in an untyped storage.
std::optional<std::string> storage_class(DType dtype);

} // namespace shardscope::torch
