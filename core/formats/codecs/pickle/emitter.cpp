#include "core/formats/codecs/pickle/emitter.hpp"

#include "core/formats/codecs/pickle/values.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace shardscope::pickle {
namespace {

/// One code point for each byte.
std::string latin1_as_utf8(std::string_view data)
{
    std::string text;
    text.reserve(data.size());
    for (const char character : data) {
        const auto byte = static_cast<std::uint8_t>(character);
        if (byte >= 0x80) {
            text += static_cast<char>(0xC0U | byte >> 6U);
        }
        text += static_cast<char>(byte < 0x80 ? byte : byte & 0xBFU);
    }
    return text;
}

std::string twos_complement_of(std::string_view decimal)
{
    const bool negative = decimal.starts_with('-');
    const std::string_view digits = decimal.substr(negative ? 1 : 0);
    if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
        fail(ErrorKind::Corrupt, "'{}' is not an integer", decimal.substr(0, 60));
    }
    std::string bytes(1, '\0');
    const auto multiply_add = [&](unsigned factor, unsigned carry) {
        for (char& byte : bytes) {
            carry += static_cast<std::uint8_t>(byte) * factor;
            byte = static_cast<char>(carry);
            carry >>= 8U;
        }
    };
    for (const char digit : digits) {
        // The top byte stays 0, as room for the next carry and for the sign.
        multiply_add(10, digit - '0');
        if (bytes.back() != 0) {
            bytes += '\0';
        }
        if (bytes.size() > max_integer_bytes + 1) {
            fail(ErrorKind::Unsupported, "an integer passes the limit of {} bytes", max_integer_bytes);
        }
    }
    if (negative) {
        std::ranges::transform(bytes, bytes.begin(), std::bit_not<char>{});
        multiply_add(1, 1);
    }
    if (bytes.size() > 1 && (static_cast<signed char>(bytes[bytes.size() - 2]) < 0) == (bytes.back() != 0)) {
        bytes.pop_back();
    }
    return bytes;
}

} // namespace

void Emitter::integer(std::int64_t number)
{
    if (std::in_range<std::uint8_t>(number)) {
        put('K', static_cast<std::uint8_t>(number));
    } else if (std::in_range<std::int32_t>(number)) {
        put('J', static_cast<std::int32_t>(number));
    } else {
        bytes_ += '\x8a';
        put(sizeof number, number);
    }
}

void Emitter::big_integer(std::string_view decimal)
{
    const std::string number = twos_complement_of(decimal);
    if (number.size() <= UINT8_MAX) {
        put('\x8a', static_cast<std::uint8_t>(number.size()));
    } else {
        put('\x8b', static_cast<std::uint32_t>(number.size()));
        has_rare_opcode_ = true;
    }
    bytes_ += number;
}

void Emitter::real(double number)
{
    put('G', __builtin_bswap64(std::bit_cast<std::uint64_t>(number)));
}

void Emitter::string(std::string_view text)
{
    if (!is_utf8(text)) {
        bytes(text);
        return;
    }
    if (text.size() > UINT32_MAX) {
        fail(ErrorKind::Unsupported, "a string of {} is too long for a pickle", format_bytes(text.size()));
    }
    put('X', static_cast<std::uint32_t>(text.size()));
    bytes_ += text;
}

void Emitter::shared_string(std::string_view text)
{
    if (const auto known = strings_.find(text); known != strings_.end()) {
        recall(known->second);
        return;
    }
    string(text);
    strings_.emplace(text, remember());
}

void Emitter::bytes(std::string_view data)
{
    call("_codecs.encode", [&] {
        string(latin1_as_utf8(data));
        shared_string("latin1");
    });
}

void Emitter::value(const Value& value)
{
    if (const auto* flag = std::get_if<bool>(&value)) {
        boolean(*flag);
    } else if (const auto* whole = std::get_if<std::int64_t>(&value)) {
        integer(*whole);
    } else if (const auto* big = std::get_if<BigInteger>(&value)) {
        big_integer(big->decimal);
    } else if (const auto* number = std::get_if<double>(&value)) {
        real(*number);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
        string(*text);
    } else if (const auto* raw = std::get_if<Bytes>(&value)) {
        bytes(raw->data);
    } else if (std::holds_alternative<std::monostate>(value)) {
        op(Op::None);
    } else {
        fail(ErrorKind::Unsupported, "a {} cannot be pickled here", type_name(value));
    }
}

void Emitter::global(std::string_view name)
{
    if (const auto known = globals_.find(name); known != globals_.end()) {
        recall(known->second);
        return;
    }
    const std::size_t dot = name.rfind('.');
    if (dot == std::string_view::npos || dot == 0 || dot + 1 == name.size() || printable(name) != name ||
        name.find_first_of("\\\n") != std::string_view::npos) {
        fail(ErrorKind::Corrupt, "'{}' is not the name of a Python class or function", name.substr(0, 200));
    }
    // Under the modules' old names, Python also translates the old names that protocol 2 has for `int` and the like.
    const std::string_view module = name.substr(0, dot);
    bytes_ += fmt::format("c{}\n{}\n",
                          module == "builtins"  ? "__builtin__"
                          : module == "copyreg" ? "copy_reg"
                                                : module,
                          name.substr(dot + 1));
    globals_.emplace(name, remember());
}

void Emitter::integers(std::span<const std::int64_t> numbers)
{
    tuple([&] {
        for (const std::int64_t number : numbers) {
            integer(number);
        }
    });
}

std::uint32_t Emitter::remember()
{
    ++remembered_;
    if (remembered_ <= UINT8_MAX) {
        put('q', static_cast<std::uint8_t>(remembered_));
    } else {
        put('r', remembered_);
    }
    return remembered_;
}

void Emitter::recall(std::uint32_t number)
{
    if (number <= UINT8_MAX) {
        put('h', static_cast<std::uint8_t>(number));
    } else {
        put('j', number);
    }
}

void Emitter::begin_raw_bytes(std::uint64_t size_bytes)
{
    put('\x8e', size_bytes);
    has_rare_opcode_ = true;
}

std::string Emitter::take()
{
    taken_bytes_ += bytes_.size();
    return std::exchange(bytes_, {});
}

std::uint64_t padded_latin1_bytes(std::uint64_t data_bytes)
{
    // The opcode, the length, the longest text, and enough that the padding can be made of twos and a five.
    return 1 + 4 + 2 * data_bytes + 4;
}

std::string padded_latin1(std::string_view data)
{
    Emitter emitter;
    emitter.take();
    emitter.string(latin1_as_utf8(data));
    std::string bytes = emitter.take();
    const std::uint64_t wanted = padded_latin1_bytes(data.size());
    if ((wanted - bytes.size()) % 2 != 0) {
        bytes.append("r\0\0\0\0", 5);
    }
    while (bytes.size() < wanted) {
        bytes.append("q\0", 2);
    }
    return bytes;
}

} // namespace shardscope::pickle
