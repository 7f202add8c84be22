#include "core/model/base64.hpp"

#include <yaml-cpp/binary.h>

#include <algorithm>

namespace shardscope {

std::string to_base64(std::string_view bytes, Base64 alphabet)
{
    std::string text = YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    if (alphabet == Base64::Url) {
        std::ranges::replace(text, '+', '-');
        std::ranges::replace(text, '/', '_');
    }
    return text;
}

std::optional<std::string> from_base64(std::string_view text, Base64 alphabet)
{
    std::string standard(text);
    std::ranges::replace(standard, '-', '+');
    std::ranges::replace(standard, '_', '/');
    const std::vector<unsigned char> decoded = YAML::DecodeBase64(standard);
    std::string bytes(decoded.begin(), decoded.end());
    return to_base64(bytes, alphabet) == text ? std::optional(std::move(bytes)) : std::nullopt;
}

} // namespace shardscope
