#pragma once

#include "core/model/literal_index.hpp"

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

struct Checkpoint;

/// A path in which `*` is any run of characters. It matches a whole path, or a start of one that ends at a fold; a
/// final `$` asks for the whole path. `%2A`, `%3D` and `%24` are a literal `*`, `=` and `$`.
class Pattern {
public:
    explicit Pattern(std::string_view text);

    /// Pattern text for exactly this start of a path: with all below it or, if `whole_only`, alone.
    static std::string literal(std::string_view path, bool whole_only = false);

    [[nodiscard]] bool matches(std::string_view path) const;

    /// Each path that matches contains all of these.
    [[nodiscard]] const std::vector<std::string>& literals() const { return literals_; }

private:
    friend class PatternList;

    std::vector<std::string> literals_; ///< The text around the stars.
    bool whole_only_ = false;
};

/// Ordered patterns, of which the last to match wins. Only those whose text occurs in a path are tried on it, so a
/// list with one for each tensor stays fast.
class PatternList {
public:
    explicit PatternList(std::vector<std::string> patterns);

    /// Position of the last pattern that matches. Notes every one that does.
    std::optional<std::size_t> last_match(std::string_view path);

    /// Rising positions of the patterns that match. Notes them.
    std::vector<std::size_t> all_matches(std::string_view path);

    /// Throws Usage, offering the nearest names in `checkpoint`, for the first pattern that has not matched yet.
    void require_all_matched(const Checkpoint& checkpoint) const;

private:
    std::vector<std::string> texts_;
    std::vector<Pattern> patterns_;
    std::vector<bool> matched_;
    std::vector<std::size_t> starred_;
    LiteralIndex starred_index_; ///< Gives positions in `starred_`.
    std::multimap<std::string, std::size_t, std::less<>> by_literal_;
};

/// Positions of the leaves that any of `patterns` matches; all of them if there is no pattern. Throws like
/// PatternList::require_all_matched.
std::vector<std::size_t> select_leaves(const Checkpoint& checkpoint, const std::vector<std::string>& patterns);

} // namespace shardscope
