#pragma once

#include <optional>
#include <string_view>

namespace shardscope::web {

/// A file of gui/web/page, which is built in.
std::optional<std::string_view> asset(std::string_view name);

} // namespace shardscope::web
