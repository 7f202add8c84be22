#pragma once

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/split_shape.hpp"

namespace shardscope {

/// A view of a computed tensor. That has no strides to follow, so all that lies around a box is computed too.
std::shared_ptr<const TensorComputer> viewed_computer(std::shared_ptr<const TensorReader> base, SplitShape split);

} // namespace shardscope
