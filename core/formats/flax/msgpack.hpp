#pragma once

#include "core/formats/flax/tree.hpp"

namespace shardscope::flax {

/// Of one string or bytes value. Arrays have no such limit.
inline constexpr std::uint64_t max_value_bytes = std::uint64_t{256} << 20U;

/// The format has no magic number, so this looks for a map that starts with a string key, or for a bare array.
bool has_signature(std::string_view head);

/// One pass that steps over the arrays' bytes. The pieces of a chunked array come back as one array.
Tree read_msgpack(const ByteSourcePtr& file);

} // namespace shardscope::flax
