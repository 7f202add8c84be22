#include "core/model/pattern.hpp"

#include "core/model/address.hpp"
#include "core/model/checkpoint.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope {
namespace {

/// Characters that a path holds as they are, but a pattern escapes: its own syntax, and what no command line carries.
bool needs_escape(char c)
{
    return c == '*' || c == '=' || c == '$' || static_cast<unsigned char>(c) < 0x20 || c == 0x7F;
}

std::string unescape_literal(std::string_view text)
{
    std::string literal;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const auto byte = text[i] == '%' && i + 2 < text.size() ? from_hex(text.substr(i + 1, 2)) : std::nullopt;
        const bool escaped = byte && needs_escape(byte->front());
        literal += escaped ? byte->front() : text[i];
        i += escaped ? 2 : 0;
    }
    return literal;
}

} // namespace

Pattern::Pattern(std::string_view text) : whole_only_(text.ends_with('$'))
{
    text.remove_suffix(whole_only_ ? 1 : 0);
    for (const std::string_view part : split(text, '*')) {
        literals_.push_back(unescape_literal(part));
    }
}

std::string Pattern::literal(std::string_view path, bool whole_only)
{
    std::string text;
    for (const char c : path) {
        text += needs_escape(c) ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
    }
    return whole_only ? text + '$' : text;
}

bool Pattern::matches(std::string_view path) const
{
    const auto may_end_at = [&](std::size_t end) {
        return end == path.size() || (!whole_only_ && fold_length(path, end) > 0);
    };
    if (!path.starts_with(literals_.front())) {
        return false;
    }
    std::size_t at = literals_.front().size();
    if (literals_.size() == 1) {
        return may_end_at(at);
    }
    for (std::size_t i = 1; i + 1 < literals_.size(); ++i) {
        at = path.find(literals_[i], at);
        if (at == std::string_view::npos) {
            return false;
        }
        at += literals_[i].size();
    }
    const std::string& last = literals_.back();
    for (at = path.find(last, at); at != std::string_view::npos; at = path.find(last, at + 1)) {
        if (may_end_at(at + last.size())) {
            return true;
        }
    }
    return false;
}

PatternList::PatternList(std::vector<std::string> patterns) : texts_(std::move(patterns)), matched_(texts_.size())
{
    std::vector<std::vector<std::string>> required;
    for (std::size_t i = 0; i < texts_.size(); ++i) {
        const Pattern& pattern = patterns_.emplace_back(texts_[i]);
        if (pattern.literals_.size() == 1) {
            by_literal_.emplace(pattern.literals_.front(), i);
        } else {
            starred_.push_back(i);
            required.push_back(pattern.literals_);
        }
    }
    starred_index_ = LiteralIndex(required);
}

std::optional<std::size_t> PatternList::last_match(std::string_view path)
{
    const std::vector<std::size_t> found = all_matches(path);
    return found.empty() ? std::nullopt : std::optional(found.back());
}

std::vector<std::size_t> PatternList::all_matches(std::string_view path)
{
    std::vector<std::size_t> found;
    const auto attempt = [&](std::size_t i) {
        if (patterns_[i].matches(path)) {
            matched_[i] = true;
            found.push_back(i);
        }
    };
    for (const std::size_t candidate : starred_index_.candidates(path)) {
        attempt(starred_[candidate]);
    }
    for (std::size_t end = 0; !by_literal_.empty() && end <= path.size(); ++end) {
        if (end == path.size() || fold_length(path, end) > 0) {
            for (auto [at, stop] = by_literal_.equal_range(path.substr(0, end)); at != stop; ++at) {
                attempt(at->second);
            }
        }
    }
    std::ranges::sort(found);
    return found;
}

void PatternList::require_all_matched(const Checkpoint& checkpoint) const
{
    for (std::size_t i = 0; i < texts_.size(); ++i) {
        if (!matched_[i]) {
            std::string hint = suggest_paths(checkpoint, join(patterns_[i].literals_, ""));
            if (hint.empty() && !checkpoint.leaves.empty()) {
                hint = fmt::format("; its paths look like '{}'", checkpoint.leaves.front().path);
            }
            fail(ErrorKind::Usage, "{}: the pattern '{}' matches nothing{}", checkpoint.location,
                 without_secrets(texts_[i]), hint);
        }
    }
}

std::vector<std::size_t> select_leaves(const Checkpoint& checkpoint, const std::vector<std::string>& patterns)
{
    PatternList list(patterns);
    std::vector<std::size_t> selected;
    for (std::size_t i = 0; i < checkpoint.leaves.size(); ++i) {
        if (patterns.empty() || list.last_match(checkpoint.leaves[i].path)) {
            selected.push_back(i);
        }
    }
    list.require_all_matched(checkpoint);
    return selected;
}

} // namespace shardscope
