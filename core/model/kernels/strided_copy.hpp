#pragma once

#include "core/model/box.hpp"

#include <cstddef>

namespace shardscope {

/// Copies an array of `shape` between two buffers that do not overlap. Strides count elements. Runs that are dense
/// on both sides are copied whole, and a transpose goes tile by tile.
void copy_strided(const Shape& shape, std::size_t item_bytes, const std::byte* from, const Shape& from_strides,
                  std::byte* to, const Shape& to_strides);

/// Copies `part` from a dense buffer that holds `from_box` to one that holds `to_box`. It lies within both.
void copy_box(const Box& part, std::size_t item_bytes, const std::byte* from, const Box& from_box, std::byte* to,
              const Box& to_box);

} // namespace shardscope
