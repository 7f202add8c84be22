#pragma once

#include "core/model/box.hpp"

namespace shardscope {

/// The same 4-bit floats as the other formats list them: singly for torch's pairs, and in pairs along the last
/// dimension for single ones. Nothing for another dtype, or for rows that do not make pairs.
inline std::optional<TensorType> repacked_type(TensorType type)
{
    const bool is_paired = type.dtype == DType::Float4E2M1FnX2;
    if (type.shape.empty() || !(is_paired || (type.dtype == DType::Float4E2M1Fn && type.shape.back() % 2 == 0))) {
        return std::nullopt;
    }
    type.dtype = is_paired ? DType::Float4E2M1Fn : DType::Float4E2M1FnX2;
    type.shape.back() = is_paired ? type.shape.back() * 2 : type.shape.back() / 2;
    return type;
}

} // namespace shardscope
