#include "core/model/json_words.hpp"

#include <algorithm>

namespace shardscope {

std::string replace_words(std::string_view text, const std::function<std::string(std::string_view)>& replace)
{
    constexpr std::string_view delimiters = "\",:[]{} \t\r\n";
    std::string result;
    result.reserve(text.size());
    for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end) {
        end = begin + 1;
        if (text[begin] == '"') {
            while (end < text.size() && text[end] != '"') {
                end += text[end] == '\\' ? 2 : 1;
            }
            ++end;
        } else if (delimiters.find(text[begin]) == std::string_view::npos) {
            end = std::min(text.find_first_of(delimiters, begin), text.size());
            result += replace(text.substr(begin, end - begin));
            continue;
        }
        result += text.substr(begin, end - begin);
    }
    return result;
}

} // namespace shardscope
