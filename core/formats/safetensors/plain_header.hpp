#pragma once

#include "core/model/box.hpp"

#include <string_view>

namespace shardscope::safetensors {

/// A member of a header, which views its text.
struct PlainMember {
    std::string_view name;
    /// The whole value, as JSON.
    std::string_view text;
    /// Those of a tensor.
    std::string_view dtype;
    Shape shape;
    Shape data_offsets;
};

inline constexpr std::string_view metadata_key = "__metadata__";

/// The members of a header as libraries write it, found without building a JSON tree, which takes ten times the memory
/// of its text. Nothing for any other, such as one with an escape in a name, a further key or a fault. The strings of
/// the metadata are not checked.
std::optional<std::vector<PlainMember>> plain_members(std::string_view header);

} // namespace shardscope::safetensors
