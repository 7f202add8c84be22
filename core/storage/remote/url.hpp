#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardscope::remote {

/// Every byte as %XX but letters, digits, "-._~" and those of `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = "");
std::string percent_decoded(std::string_view text);

using Query = std::vector<std::pair<std::string, std::string>>;

/// "a=1&b=2", sorted and encoded as a signature wants it.
std::string query_text(Query query);

/// "https://host:port"
std::string origin_of(std::string_view url);

/// Where a link or a redirect leads from `base`; empty if it is malformed.
std::string followed(const std::string& base, const std::string& reference);

/// A server as people put it in a variable: with `usual_scheme` if it has none, and with no trailing slash.
std::string endpoint_from(std::string_view text, std::string_view usual_scheme);

} // namespace shardscope::remote
