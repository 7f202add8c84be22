#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

/// Length of the well-formed UTF-8 sequence that starts `text`, or 0 if there is none.
std::size_t utf8_sequence_length(std::string_view text);
bool is_utf8(std::string_view text);

/// `text` with control characters, direction overrides and invalid UTF-8 spelt as `\xNN`: safe for a terminal.
std::string printable(std::string_view text);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view hex);

std::string_view trim(std::string_view text);
/// Always at least one part. The parts point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);
std::string join(std::span<const std::int64_t> numbers, std::string_view separator);

/// A decimal integer with nothing around it but spaces.
std::optional<std::int64_t> parse_integer(std::string_view text);
/// "128MiB", "1.5 GB", "64M" (binary) or plain bytes. Throws Usage.
std::uint64_t parse_size_bytes(std::string_view text);

/// "4.4 GiB"
std::string format_bytes(std::uint64_t size_bytes);
/// "1 rank", "1,024 ranks"; `plural` defaults to `singular` plus "s".
std::string count_of(std::uint64_t count, std::string_view singular, std::string_view plural = {});

/// Orders runs of digits by their number, so that "layer2" comes before "layer10".
bool natural_less(std::string_view a, std::string_view b);

/// Up to `most` of `candidates` that `wanted` could be a misspelling of, best first.
std::vector<std::string> nearest_names(std::string_view wanted, std::span<const std::string_view> candidates,
                                       std::size_t most = 3);
/// "; did you mean 'a' or 'b'?", or nothing if no candidate is near.
std::string did_you_mean(std::string_view wanted, std::span<const std::string_view> candidates);

/// One word for a POSIX shell, quoted only if it needs to be.
std::string shell_quote(std::string_view word);

} // namespace shardscope
