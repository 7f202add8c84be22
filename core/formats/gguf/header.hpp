#pragma once

#include "core/model/value.hpp"
#include "core/storage/byte_source.hpp"

namespace shardscope::gguf {

inline constexpr std::string_view signature = "GGUF";
inline constexpr std::uint64_t max_header_bytes = std::uint64_t{512} << 20U;
/// Pairs, array items and tensors together.
inline constexpr std::uint64_t max_header_items = 10'000'000;
inline constexpr int max_array_depth = 8;

struct Pair {
    std::string key;
    Value value;
    /// "uint32", "string", "float32[]"
    std::string type;
};

struct TensorRecord {
    std::string name;
    /// Slowest axis first.
    Shape shape;
    std::uint32_t type = 0;
    /// From Header::data_offset_bytes.
    std::uint64_t offset_bytes = 0;
};

struct Header {
    std::vector<Pair> pairs;
    std::vector<TensorRecord> tensors;
    std::uint64_t data_offset_bytes = 0;

    /// Nothing if the key is absent or holds something else.
    [[nodiscard]] std::optional<std::int64_t> integer(std::string_view key) const;
};

/// Errors name the file.
Header read_header(const ByteSource& file);

} // namespace shardscope::gguf
