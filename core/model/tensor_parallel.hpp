#pragma once

#include "core/model/box.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shardscope {

/// How tensor parallelism cuts a tensor of a Llama-like model, under Hugging Face's names or Meta's. A layer's first
/// projections are cut by their outputs and its last by their inputs, and whatever belongs to one follows it.
struct ProjectionCut {
    enum class Kind : std::uint8_t {
        Weight, ///< Or its bias, or an optimizer's moment of either.
        Adapter,
        Scales,
        Unknown, ///< Such as packed weights, whose dimensions mean something else.
    };
    /// What lies end to end in the dimension that is cut.
    enum class Parts : std::uint8_t { One, Halves, QueryKeyValue };

    Kind kind = Kind::Weight;
    /// Absent if every rank has all of it.
    std::optional<std::size_t> dimension;
    Parts parts = Parts::One;
    bool cuts_heads = false;
    /// The path up to the projection's name, and that name: "layers.0.self_attn." and "q_proj".
    std::string_view before;
    std::string_view projection;
};

/// Nothing for a tensor that belongs to no projection. The result points into `path`.
std::optional<ProjectionCut> projection_cut(std::string_view path, const Shape& shape);

} // namespace shardscope
