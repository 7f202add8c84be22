#include "core/formats/tensorflow/tensorflow.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <charconv>

namespace shardscope::tensorflow {
namespace {

constexpr std::uint64_t max_state_bytes = std::uint64_t{64} << 20U;
constexpr std::string_view current_field = "model_checkpoint_path";
constexpr std::string_view kept_field = "all_model_checkpoint_paths";

/// Takes from `text` what follows a backslash.
char take_escape(std::string_view& text)
{
    const bool is_hex = text.starts_with('x');
    const std::string_view digits = is_hex ? text.substr(1, 2) : text.substr(0, 3);
    unsigned code = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), code, is_hex ? 16 : 8);
    if (parsed.ec == std::errc{}) {
        text.remove_prefix(parsed.ptr - text.data());
        return static_cast<char>(code);
    }
    const char letter = text.front();
    text.remove_prefix(1);
    const std::size_t known = std::string_view("abfnrtv").find(letter);
    return known == std::string_view::npos ? letter : "\a\b\f\n\r\t\v"[known];
}

/// A string of protobuf's text format.
std::string unquote(std::string_view quoted, const Location& file)
{
    std::string text;
    const char quote = quoted.starts_with('\'') ? '\'' : '"';
    for (std::string_view rest = quoted.starts_with(quote) ? quoted.substr(1) : ""; !rest.empty();) {
        const char next = rest.front();
        rest.remove_prefix(1);
        if (next == quote) {
            return text;
        }
        text += next == '\\' && !rest.empty() ? take_escape(rest) : next;
    }
    fail(Cause::Truncated, "{} is truncated or corrupt: a path is not in quotes; open an .index file instead", file);
}

/// A name that leads out of the folder is from where the run was trained, and only its last component is used.
Location prefix_in(const Location& folder, const std::string& name)
{
    const bool stays_inside = !name.starts_with('/') && std::ranges::count(split(name, '/'), "..") == 0;
    if (stays_inside && is_file(index_of(member_path(folder, name)))) {
        return folder / name;
    }
    return member_path(folder, name.substr(name.find_last_of("/\\") + 1));
}

} // namespace

Location index_of(const Location& prefix)
{
    return prefix.with_suffix(".index");
}

std::vector<Location> listed_prefixes(const Location& folder)
{
    const Location path = folder / "checkpoint";
    if (!is_file(path)) {
        return {};
    }
    const auto file = open_input(path);
    constexpr std::uint64_t head_bytes = 4096;
    if (file->read_string(0, std::min(head_bytes, file->size_bytes())).find(current_field) == std::string::npos) {
        return {};
    }
    const std::string text = read_all(*file, max_state_bytes);
    std::string_view lines = text;
    if (constexpr std::string_view mark = "\xEF\xBB\xBF"; lines.starts_with(mark)) {
        lines.remove_prefix(mark.size());
    }
    std::vector<Location> prefixes;
    std::optional<Location> current;
    for (const std::string_view line : split(lines, '\n')) {
        const std::size_t colon = line.find(':');
        const std::string_view field = trim(line.substr(0, colon));
        if (field == current_field || field == kept_field) {
            (field == kept_field ? prefixes.emplace_back() : current.emplace()) =
                prefix_in(folder, unquote(trim(line.substr(colon + 1)), path));
        }
    }
    if (current) {
        std::erase(prefixes, *current);
        prefixes.push_back(*current);
    }
    return prefixes;
}

} // namespace shardscope::tensorflow
