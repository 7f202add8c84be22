#pragma once

#include <string>

namespace shardscope::remote {

/// The text of a small local file of credentials or settings; empty if there is none. A leading "~/" is the home
/// folder.
std::string read_settings_file(const std::string& path);

/// The value of `variable`, or else `otherwise`.
std::string path_from(const char* variable, const std::string& otherwise);

} // namespace shardscope::remote
