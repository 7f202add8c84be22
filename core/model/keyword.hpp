#pragma once

#include "core/model/text.hpp"

#include <string>

namespace shardscope {

/// A word that a person typed, without the spaces around it and in lower case.
inline std::string keyword_of(std::string_view typed)
{
    std::string word(trim(typed));
    for (char& c : word) {
        c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    }
    return word;
}

} // namespace shardscope
