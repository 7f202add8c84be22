#include "gui/web/server/assets.hpp"

#include <array>

namespace shardscope::web {

std::optional<std::string_view> asset(std::string_view name)
{
    static constexpr auto files = std::to_array<std::pair<std::string_view, std::string_view>>({
#include "assets.inc"
    });
    for (const auto& [known, text] : files) {
        if (known == name) {
            return text;
        }
    }
    return std::nullopt;
}

} // namespace shardscope::web
