#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shardscope {

enum class Base64 : bool {
    Standard,
    Url, ///< With "-" and "_" in place of "+" and "/".
};

/// Padded with "=".
std::string to_base64(std::string_view bytes, Base64 alphabet = Base64::Standard);

/// Nothing unless `text` is just what to_base64 gives for some bytes.
std::optional<std::string> from_base64(std::string_view text, Base64 alphabet = Base64::Standard);

} // namespace shardscope
