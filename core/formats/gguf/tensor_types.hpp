#pragma once

#include "core/formats/gguf/header.hpp"
#include "core/model/checkpoint.hpp"

namespace shardscope::gguf {

/// A tensor, or an opaque leaf if it is quantised. It is damaged if its size cannot be known.
Leaf leaf_of(const TensorRecord& record, const Message& file_name);

} // namespace shardscope::gguf
