#pragma once

#include "core/model/box.hpp"

#include <string_view>

namespace shardscope::cli {

struct Slice {
    Box box;
    /// The box's shape without the dimensions that a single index picked.
    Shape shape;
};

/// Reads NumPy's basic indexing without steps: "0:4,:", "-1", "...,2:". As there, a range is clipped to the tensor
/// and an index must lie within it. Empty text is the whole tensor. Throws Usage.
Slice parse_slice(std::string_view text, const Shape& shape);

} // namespace shardscope::cli
