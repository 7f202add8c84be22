#pragma once

#include "core/model/json.hpp"
#include "core/model/value.hpp"

namespace shardscope::snapshot {

inline constexpr std::uint64_t max_manifest_bytes = std::uint64_t{1} << 30U;

/// The text of `.snapshot_metadata`: JSON, or the block YAML of early releases.
Json parse_manifest(const std::string& text);

/// The value of an entry of that `type`, or nothing if it is not a primitive.
std::optional<Value> primitive_value(std::string_view type, const Json& entry);

} // namespace shardscope::snapshot
