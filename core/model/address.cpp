#include "core/model/address.hpp"

#include <re2/re2.h>

namespace shardscope {

std::string_view scheme_of(std::string_view text)
{
    const std::size_t end = text.find("://");
    return end == std::string_view::npos || text.find('/') < end ? std::string_view() : text.substr(0, end);
}

std::string without_secrets(std::string_view text)
{
    static const RE2 web(R"((?is)(https?://)(?:[^/?#]*@)?([^?#]*).*)", RE2::Latin1);
    std::string scheme;
    std::string rest;
    return is_address(text) && RE2::FullMatch(std::string(text), web, &scheme, &rest) ? scheme + rest
                                                                                      : std::string(text);
}

} // namespace shardscope
