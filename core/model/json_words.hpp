#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace shardscope {

/// The JSON `text` with each word outside its strings put through `replace`, as Python's NaN and Infinity must be.
std::string replace_words(std::string_view text, const std::function<std::string(std::string_view)>& replace);

} // namespace shardscope
