#pragma once

#include <string>
#include <string_view>

/// Addresses such as s3://bucket/key, as text.
namespace shardscope {

/// "s3" for "s3://bucket/key"; empty for a local path.
std::string_view scheme_of(std::string_view text);

inline bool is_address(std::string_view text)
{
    return !scheme_of(text).empty();
}

/// A web address without its user, password, query and fragment, any of which may be a credential. Anything else is
/// returned as it is.
std::string without_secrets(std::string_view text);

} // namespace shardscope
