#include "core/model/text.hpp"

#include "core/model/fail.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

namespace shardscope {
namespace {

bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

char lower(char c)
{
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

/// C0 and C1 controls, DEL, line separators and the bidirectional overrides and isolates.
bool is_control(std::string_view sequence)
{
    const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(sequence[i]); };
    switch (sequence.size()) {
    case 1: return byte(0) < 0x20 || byte(0) == 0x7F;
    case 2: return byte(0) == 0xC2 && byte(1) < 0xA0;
    case 3:
        return byte(0) == 0xE2 && ((byte(1) == 0x80 && byte(2) >= 0xA8 && byte(2) <= 0xAE) ||
                                   (byte(1) == 0x81 && byte(2) >= 0xA6 && byte(2) <= 0xA9));
    default: return false;
    }
}

/// Ignores case. Gives up, with some number above `limit`, once it is sure to pass it.
std::size_t edit_distance(std::string_view a, std::string_view b, std::size_t limit)
{
    if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > limit) {
        return limit + 1;
    }
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char c : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 0; j < b.size(); ++j) {
            const std::size_t replace = diagonal + (lower(c) == lower(b[j]) ? 0 : 1);
            diagonal = std::exchange(row[j + 1], std::min({replace, row[j] + 1, row[j + 1] + 1}));
        }
        if (std::ranges::min(row) > limit) {
            return limit + 1;
        }
    }
    return row.back();
}

std::string_view take_number(std::string_view& text)
{
    std::string_view digits = text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
    text.remove_prefix(digits.size());
    digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
    return digits;
}

} // namespace

std::size_t utf8_sequence_length(std::string_view text)
{
    if (text.empty()) {
        return 0;
    }
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80) {
        return 1;
    }
    const std::size_t length = 2 + static_cast<std::size_t>(lead >= 0xE0) + static_cast<std::size_t>(lead >= 0xF0);
    if (lead < 0xC2 || lead > 0xF4 || text.size() < length) {
        return 0;
    }
    std::uint32_t code = lead & (0x7FU >> length);
    for (const char c : text.substr(1, length - 1)) {
        if ((static_cast<unsigned char>(c) & 0xC0U) != 0x80) {
            return 0;
        }
        code = code << 6U | (static_cast<unsigned char>(c) & 0x3FU);
    }
    constexpr std::array<std::uint32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
    return code >= least[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

bool is_utf8(std::string_view text)
{
    while (const std::size_t length = utf8_sequence_length(text)) {
        text.remove_prefix(length);
    }
    return text.empty();
}

std::string printable(std::string_view text)
{
    std::string result;
    result.reserve(text.size());
    while (!text.empty()) {
        const std::size_t length = utf8_sequence_length(text);
        const std::string_view sequence = text.substr(0, std::max<std::size_t>(length, 1));
        if (length == 0 || is_control(sequence)) {
            for (const char c : sequence) {
                result += "\\x" + to_hex({&c, 1});
            }
        } else {
            result += sequence;
        }
        text.remove_prefix(sequence.size());
    }
    return result;
}

std::string to_hex(std::string_view bytes)
{
    constexpr std::string_view digits = "0123456789abcdef";
    std::string hex;
    hex.reserve(bytes.size() * 2);
    for (const char c : bytes) {
        hex += digits[static_cast<unsigned char>(c) >> 4U];
        hex += digits[static_cast<unsigned char>(c) & 15U];
    }
    return hex;
}

std::optional<std::string> from_hex(std::string_view hex)
{
    if (hex.size() % 2 != 0) {
        return std::nullopt;
    }
    std::string bytes;
    for (std::size_t i = 0; i < hex.size(); i += 2) {
        unsigned char byte = 0;
        const char* const end = hex.data() + i + 2;
        if (std::from_chars(hex.data() + i, end, byte, 16).ptr != end) {
            return std::nullopt;
        }
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

std::string_view trim(std::string_view text)
{
    constexpr std::string_view spaces = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
    return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator)
{
    std::vector<std::string_view> parts;
    for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        parts.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    parts.push_back(text);
    return parts;
}

std::string join(std::span<const std::string> parts, std::string_view separator)
{
    std::string result;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        result.append(i == 0 ? "" : separator).append(parts[i]);
    }
    return result;
}

std::string join(std::span<const std::int64_t> numbers, std::string_view separator)
{
    std::string result;
    for (const std::int64_t number : numbers) {
        result.append(result.empty() ? "" : separator).append(std::to_string(number));
    }
    return result;
}

std::optional<std::int64_t> parse_integer(std::string_view text)
{
    text = trim(text);
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::uint64_t parse_size_bytes(std::string_view text)
{
    text = trim(text);
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    std::string unit(trim(text.substr(end - text.data())));
    std::ranges::transform(unit, unit.begin(), lower);

    double scale = unit.empty() || unit == "b" ? 1 : 0;
    if (const auto power = std::string_view("kmgtp").find(unit[0]); power != std::string_view::npos) {
        const std::string rest = unit.substr(1);
        if (rest.empty() || rest == "i" || rest == "ib" || rest == "b") {
            scale = std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(power + 1));
        }
    }
    const bool in_range = number >= 0 && number * scale < 0x1p63;
    if (error != std::errc{} || scale == 0 || !in_range) {
        fail(ErrorKind::Usage, "'{}' is not a size; write it like 512MiB or 5GB", text);
    }
    return static_cast<std::uint64_t>(number * scale);
}

std::string format_bytes(std::uint64_t size_bytes)
{
    if (size_bytes < 1024) {
        return fmt::format("{} B", size_bytes);
    }
    constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = static_cast<double>(size_bytes) / 1024;
    std::size_t unit = 0;
    for (; size >= 1023.5; ++unit) {
        size /= 1024;
    }
    const bool whole = size >= 99.95 || size == std::floor(size);
    return fmt::format("{:.{}f} {}", size, whole ? 0 : 1, units[unit]);
}

std::string count_of(std::uint64_t count, std::string_view singular, std::string_view plural)
{
    std::string digits = std::to_string(count);
    for (std::size_t end = digits.size(); end > 3; end -= 3) {
        digits.insert(end - 3, ",");
    }
    if (count != 1 && !plural.empty()) {
        return fmt::format("{} {}", digits, plural);
    }
    return fmt::format("{} {}{}", digits, singular, count == 1 ? "" : "s");
}

bool natural_less(std::string_view a, std::string_view b)
{
    const bool plain_less = a < b; // Decides between "01" and "1".
    while (!a.empty() && !b.empty()) {
        if (is_digit(a[0]) && is_digit(b[0])) {
            const std::string_view x = take_number(a);
            const std::string_view y = take_number(b);
            if (x != y) {
                return x.size() != y.size() ? x.size() < y.size() : x < y;
            }
        } else if (a[0] != b[0]) {
            return static_cast<unsigned char>(a[0]) < static_cast<unsigned char>(b[0]);
        } else {
            a.remove_prefix(1);
            b.remove_prefix(1);
        }
    }
    return a.empty() && (!b.empty() || plain_less);
}

std::vector<std::string> nearest_names(std::string_view wanted, std::span<const std::string_view> candidates,
                                       std::size_t most)
{
    constexpr std::size_t longest_compared = 512;
    if (wanted.empty() || wanted.size() > longest_compared) {
        return {};
    }
    const std::size_t limit = std::clamp<std::size_t>(wanted.size() / 3, 2, 6);
    std::vector<std::pair<std::size_t, std::string_view>> near;
    for (const std::string_view candidate : candidates) {
        // A name that lacks only its start ("layers.1" for "model.layers.1") is as good as one slip.
        const std::size_t distance = candidate.ends_with(wanted) ? 1 : edit_distance(wanted, candidate, limit);
        if (distance <= limit && distance < wanted.size()) {
            near.emplace_back(distance, candidate);
        }
    }
    std::ranges::stable_sort(near, {}, &decltype(near)::value_type::first);
    std::vector<std::string> names;
    for (const auto& [distance, name] : near) {
        if (names.size() < most && distance <= near.front().first + 1 && std::ranges::count(names, name) == 0) {
            names.emplace_back(name);
        }
    }
    return names;
}

std::string did_you_mean(std::string_view wanted, std::span<const std::string_view> candidates)
{
    const auto names = nearest_names(wanted, candidates);
    return names.empty() ? std::string() : fmt::format("; did you mean '{}'?", join(names, "' or '"));
}

std::string shell_quote(std::string_view word)
{
    const auto is_plain = [](char c) {
        return is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'z') ||
               std::string_view("_-./,:+%@=").find(c) != std::string_view::npos;
    };
    if (!word.empty() && word[0] != '=' && std::ranges::all_of(word, is_plain)) {
        return std::string(word);
    }
    // Control characters must not reach the terminal that the command is pasted into, so they need $'…'.
    const bool has_controls = printable(word) != word;
    std::string quoted;
    for (const char c : word) {
        if (c == '\'') {
            quoted += has_controls ? R"(\')" : R"('\'')";
        } else {
            quoted.append(c == '\\' && has_controls ? 2 : 1, c);
        }
    }
    return fmt::format("{}'{}'", has_controls ? "$" : "", printable(quoted));
}

} // namespace shardscope
