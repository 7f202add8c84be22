#include "core/formats/safetensors/plain_header.hpp"

#include "core/model/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace shardscope::safetensors {
namespace {

/// Each step says whether the text went on as it expects.
class HeaderScanner {
public:
    explicit HeaderScanner(std::string_view text) : rest_(text) {}

    bool header(std::vector<PlainMember>& members)
    {
        const bool is_plain = list('{', '}', [&] { return member(members.emplace_back()); });
        skip_space();
        return is_plain && rest_.empty();
    }

private:
    void skip_space()
    {
        while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\n' || rest_[0] == '\r' || rest_[0] == '\t')) {
            rest_.remove_prefix(1);
        }
    }

    bool take(char c)
    {
        skip_space();
        const bool is_there = rest_.starts_with(c);
        rest_.remove_prefix(is_there ? 1 : 0);
        return is_there;
    }

    template <typename Item>
    bool list(char open, char close, const Item& item)
    {
        if (!take(open)) {
            return false;
        }
        if (take(close)) {
            return true;
        }
        while (item()) {
            if (!take(',')) {
                return take(close);
            }
        }
        return false;
    }

    bool plain_string(std::string_view& text)
    {
        if (!take('"')) {
            return false;
        }
        text = {rest_.begin(),
                std::ranges::find_if(rest_, [](unsigned char c) { return c == '"' || c == '\\' || c < ' '; })};
        rest_.remove_prefix(text.size());
        return rest_.starts_with('"') && take('"') && is_utf8(text);
    }

    bool any_string()
    {
        if (!take('"')) {
            return false;
        }
        while (rest_.size() >= 2 && rest_[0] != '"') {
            rest_.remove_prefix(rest_[0] == '\\' ? 2 : 1);
        }
        return take('"');
    }

    bool counts(Shape& numbers)
    {
        numbers.reserve(2);
        return list('[', ']', [&] {
            skip_space();
            const auto [end, error] =
                std::from_chars(rest_.data(), rest_.data() + rest_.size(), numbers.emplace_back());
            const std::string_view digits = rest_.substr(0, end - rest_.data());
            rest_.remove_prefix(digits.size());
            return error == std::errc{} && (digits == "0" || digits[0] >= '1');
        });
    }

    bool tensor(PlainMember& member)
    {
        std::array<int, 3> seen{};
        const auto field = [&] {
            std::string_view key;
            return plain_string(key) && take(':') &&
                   ((key == "dtype" && seen[0]++ == 0 && plain_string(member.dtype)) ||
                    (key == "shape" && seen[1]++ == 0 && counts(member.shape)) ||
                    (key == "data_offsets" && seen[2]++ == 0 && counts(member.data_offsets)));
        };
        return list('{', '}', field) && seen == std::array{1, 1, 1};
    }

    bool member(PlainMember& member)
    {
        if (!plain_string(member.name) || !take(':')) {
            return false;
        }
        const std::string_view start = rest_;
        const bool is_plain = member.name == metadata_key
                                  ? list('{', '}', [&] { return any_string() && take(':') && any_string(); })
                                  : tensor(member);
        member.text = start.substr(0, start.size() - rest_.size());
        return is_plain;
    }

    std::string_view rest_;
};

} // namespace

std::optional<std::vector<PlainMember>> plain_members(std::string_view header)
{
    std::vector<PlainMember> members;
    return HeaderScanner(header).header(members) ? std::optional(std::move(members)) : std::nullopt;
}

} // namespace shardscope::safetensors
