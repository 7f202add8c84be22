#pragma once

#include <string>
#include <string_view>

/// The operands that the first pickle protocols spell as a line of text. Each throws Corrupt for a malformed one.
namespace shardscope::pickle {

double float_of_line(std::string_view line);

/// Decimal digits as little-endian two's complement.
std::string big_integer_of_line(std::string_view digits);

/// The bytes of a string as Python 2's repr() gives it.
std::string string_of_line(std::string_view line);

/// Python's raw-unicode-escape, as UTF-8.
std::string unicode_of_line(std::string_view line);

} // namespace shardscope::pickle
