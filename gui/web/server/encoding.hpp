#pragma once

#include "core/view/values/value_picture.hpp"

namespace shardscope::web {

/// A `data:` address of a PNG picture whose rows have `width` pixels.
std::string png_address(std::span<const Rgba> pixels, int width);

/// "sha256-…", by which a content security policy allows exactly this text.
std::string policy_hash(std::string_view text);

} // namespace shardscope::web
