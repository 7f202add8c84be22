#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace shardscope {

/// One of ggml's quantised types whose values can be worked out.
struct GgmlType {
    std::string_view name;
    std::int64_t block_elements;
    std::int64_t block_bytes;
    /// Gives the values of `count` blocks, bit for bit as the gguf package does.
    void (*decode)(const std::byte* blocks, std::size_t count, float* out);
};

/// Null for a type that needs tables which we lack, such as "IQ2_XS".
const GgmlType* ggml_type_named(std::string_view name);

} // namespace shardscope
