#pragma once

#include "core/formats/torch/torch.hpp"

#include <map>

namespace shardscope::torch {

/// What torch.save wrote before version 0.1.10: a tar whose pickle names each tensor by a number.
struct FirstFormat {
    ByteSourcePtr pickle;
    /// Tensors, and storages as flat tensors, by their number in decimal. Their strides are not checked yet.
    std::map<std::string, SavedTensor, std::less<>> tensors;

    /// Whether the tar that starts with `head` is one.
    static bool has_signature(std::string_view head);

    static FirstFormat read(const ByteSourcePtr& file);
};

} // namespace shardscope::torch
