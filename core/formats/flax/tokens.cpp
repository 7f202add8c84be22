#include "core/formats/flax/tokens.hpp"

#include "core/model/fail.hpp"

#include <algorithm>
#include <bit>

namespace shardscope::flax {

std::string TokenReader::take(std::uint64_t size_bytes)
{
    constexpr std::uint64_t window_bytes = 4096;
    const std::uint64_t end = position_ + size_bytes;
    if (end > file_.size_bytes()) {
        fail(Cause::Truncated, "it is truncated: it has {} bytes, but its tree needs at least {}; copy it again",
             file_.size_bytes(), end);
    }
    if (end > window_start_ + window_.size()) {
        window_start_ = position_;
        window_ =
            file_.read_string(position_, std::max(size_bytes, std::min(window_bytes, file_.size_bytes() - position_)));
    }
    return window_.substr(std::exchange(position_, end) - window_start_, size_bytes);
}

std::uint64_t TokenReader::big_endian(unsigned size_bytes)
{
    std::uint64_t value = 0;
    for (const char byte : take(size_bytes)) {
        value = (value << 8U) | static_cast<unsigned char>(byte);
    }
    return value;
}

Token TokenReader::extension(std::uint64_t size_bytes)
{
    return {.kind = Token::Kind::Extension, .size = size_bytes, .extension = static_cast<int>(big_endian(1))};
}

Value TokenReader::number(unsigned tag)
{
    if (tag == 0xca) {
        return static_cast<double>(std::bit_cast<float>(static_cast<std::uint32_t>(big_endian(4))));
    }
    if (tag == 0xcb) {
        return std::bit_cast<double>(big_endian(8));
    }
    const unsigned size_bytes = 1U << (tag & 3U);
    const std::uint64_t bits = big_endian(size_bytes);
    if (tag < 0xd0) {
        return bits > INT64_MAX ? Value(BigInteger{std::to_string(bits)}) : Value(static_cast<std::int64_t>(bits));
    }
    const std::uint64_t sign = std::uint64_t{1} << (8 * size_bytes - 1);
    return static_cast<std::int64_t>((bits ^ sign) - sign);
}

Token TokenReader::next()
{
    using enum Token::Kind;
    const auto tag = static_cast<unsigned>(big_endian(1));
    const auto among = [tag](unsigned first, unsigned last) { return tag >= first && tag <= last; };
    if (tag <= 0x7f || tag >= 0xe0) {
        return {.scalar = std::int64_t{tag} - (tag <= 0x7f ? 0 : 256)};
    }
    if (tag <= 0x9f) {
        return {.kind = tag <= 0x8f ? Map : List, .size = tag & 0x0fU};
    }
    if (tag <= 0xbf) {
        return {.kind = Text, .size = tag & 0x1fU};
    }
    if (tag == 0xc0) {
        return {};
    }
    if (among(0xc2, 0xc3)) {
        return {.scalar = tag == 0xc3};
    }
    if (among(0xc4, 0xc6)) {
        return {.kind = Binary, .size = big_endian(1U << (tag - 0xc4))};
    }
    if (among(0xc7, 0xc9)) {
        return extension(big_endian(1U << (tag - 0xc7)));
    }
    if (among(0xca, 0xd3)) {
        return {.scalar = number(tag)};
    }
    if (among(0xd4, 0xd8)) {
        return extension(1U << (tag - 0xd4));
    }
    if (among(0xd9, 0xdb)) {
        return {.kind = Text, .size = big_endian(1U << (tag - 0xd9))};
    }
    if (among(0xdc, 0xdf)) {
        return {.kind = tag <= 0xdd ? List : Map, .size = big_endian(2U << (tag & 1U))};
    }
    fail(ErrorKind::Corrupt, "it is corrupt: byte {} starts no msgpack item", position_ - 1);
}

} // namespace shardscope::flax
