#include "core/formats/codecs/pickle/lines.hpp"

#include "core/formats/codecs/utf8.hpp"
#include "core/model/fail.hpp"

#include <charconv>
#include <utility>

namespace shardscope::pickle {
namespace {

void require_line(bool is_well_formed, std::string_view what)
{
    if (!is_well_formed) {
        fail(ErrorKind::Corrupt, "its pickle is corrupt: it has a malformed {}", what);
    }
}

/// Takes `digits` hexadecimal digits from `text`.
std::uint32_t take_hexadecimal(std::string_view& text, std::size_t digits)
{
    std::uint32_t number = 0;
    const std::string_view field = text.substr(0, digits);
    const char* const end = field.data() + field.size();
    require_line(field.size() == digits &&
                     std::from_chars(field.data(), field.data() + field.size(), number, 16).ptr == end,
                 "escape");
    text.remove_prefix(digits);
    return number;
}

char take_character(std::string_view& text)
{
    require_line(!text.empty(), "escape");
    return std::exchange(text, text.substr(1)).front();
}

} // namespace

double float_of_line(std::string_view line)
{
    double number = 0;
    const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), number);
    require_line(error == std::errc{} && end == line.data() + line.size(), "float");
    return number;
}

std::string big_integer_of_line(std::string_view digits)
{
    constexpr std::size_t max_digits = 512;
    const bool is_negative = digits.starts_with('-');
    digits.remove_prefix(is_negative ? 1 : 0);
    require_line(!digits.empty() && digits.size() <= max_digits &&
                     digits.find_first_not_of("0123456789") == std::string_view::npos,
                 "or huge integer");
    // Two's complement wraps, so negative digits give the negative number.
    std::string bytes(digits.size() / 2 + 2, '\0');
    for (const char digit : digits) {
        int carry = is_negative ? '0' - digit : digit - '0';
        for (char& byte : bytes) {
            carry += static_cast<std::uint8_t>(byte) * 10;
            byte = static_cast<char>(carry);
            carry >>= 8;
        }
    }
    return bytes;
}

std::string string_of_line(std::string_view line)
{
    require_line(line.size() >= 2 && line.front() == line.back() && line.find_first_of("'\"") == 0, "string");
    std::string bytes;
    for (line = line.substr(1, line.size() - 2); !line.empty();) {
        if (const char next = take_character(line); next != '\\') {
            bytes += next;
        } else if (const char letter = take_character(line); letter == 'x') {
            bytes += static_cast<char>(take_hexadecimal(line, 2));
        } else {
            const std::size_t known = std::string_view("nrt\\'\"").find(letter);
            require_line(known != std::string_view::npos, "escape");
            bytes += "\n\r\t\\'\""[known];
        }
    }
    return bytes;
}

std::string unicode_of_line(std::string_view line)
{
    std::string text;
    while (!line.empty()) {
        std::uint32_t point = static_cast<std::uint8_t>(take_character(line));
        if (point == '\\' && (line.starts_with('u') || line.starts_with('U'))) {
            const std::size_t digits = take_character(line) == 'u' ? 4 : 8;
            point = take_hexadecimal(line, digits);
        }
        require_line(append_utf8(text, point), "escape");
    }
    return text;
}

} // namespace shardscope::pickle
