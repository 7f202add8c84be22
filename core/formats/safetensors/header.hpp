#pragma once

#include "core/formats/chunks/stored_source.hpp"

namespace shardscope::safetensors {

inline constexpr std::uint64_t max_header_bytes = 100'000'000;

struct Entry {
    std::string name;
    /// With its type and any damage, but no path.
    Leaf leaf;
    Chunk chunk;
};

struct Header {
    std::vector<Entry> entries;
    std::vector<std::pair<std::string, Value>> metadata;
    /// Faults that harm no tensor.
    std::vector<Message> faults;
    std::uint64_t digest = 0;
};

/// Whether a file that starts with `head` is meant to be safetensors.
bool has_signature(std::string_view head);

Header read_header(const ByteSourcePtr& file);

/// "F32"; nothing for a dtype that the format lacks.
std::optional<std::string_view> code_of(DType dtype);

} // namespace shardscope::safetensors
