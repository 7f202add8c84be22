#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace shardscope {

/// False, with nothing appended, if `point` is past the last code point.
inline bool append_utf8(std::string& text, std::uint32_t point)
{
    if (point > 0x10FFFF) {
        return false;
    }
    const unsigned trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    constexpr std::array<unsigned, 4> leads{0, 0xC0, 0xE0, 0xF0};
    text += static_cast<char>(leads[trailing] | point >> (6 * trailing));
    for (unsigned i = trailing; i-- > 0;) {
        text += static_cast<char>(0x80U | (point >> (6 * i) & 0x3FU));
    }
    return true;
}

} // namespace shardscope
