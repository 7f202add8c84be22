#pragma once

#include "core/model/checkpoint.hpp"

#include <optional>

namespace shardscope {

/// The dtype of all the floats in `target`, for its config. Nothing for a mixture, and for the narrow types, in which
/// transformers cannot build a model.
inline std::optional<DType> model_dtype(const Checkpoint& target)
{
    std::optional<DType> found;
    for (const Leaf& leaf : target.leaves) {
        if (!leaf.type || class_of(leaf.type->dtype) != DTypeClass::Float) {
            continue;
        }
        if (width_bits(leaf.type->dtype) < 16 || (found && found != leaf.type->dtype)) {
            return std::nullopt;
        }
        found = leaf.type->dtype;
    }
    return found;
}

} // namespace shardscope
