#pragma once

#include "core/storage/location.hpp"

/// What a face does with a path or an address that a person gave. None of it asks anything of the network.
namespace shardscope {

/// `typed` without its credential, which this process goes on using for it. Any other text is returned as it is.
std::string with_credential_aside(std::string_view typed);

/// Its last name, or at the top of a store that of the repository, the bucket or the server.
std::string familiar_name(const Location& location);

/// `name` within `folder`, and the folder that holds `path`, by their text alone.
std::string text_within(std::string_view folder, std::string_view name);
std::string text_above(std::string_view path);

} // namespace shardscope
