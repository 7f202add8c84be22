#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

/// Runs of text that each match of a valid RE2 expression contains: `^h\.(\d+)\.ws?$` gives "h." and ".w". It may miss
/// some, and gives none for an expression with flags or rare escapes.
std::vector<std::string> text_required_by(std::string_view expression);

} // namespace shardscope
