#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

namespace shardscope {

/// The enumerator whose position in `names` holds `name`.
template <typename Enum>
std::optional<Enum> enum_named(std::span<const std::string_view> names, std::string_view name)
{
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? std::nullopt : std::optional(static_cast<Enum>(found - names.begin()));
}

} // namespace shardscope
