#pragma once

#include <memory>
#include <string>

namespace re2 {
class RE2;
}

namespace shardscope {

/// A regular expression in RE2's syntax, which takes linear time on any name, and what replaces its matches.
class Renamer {
public:
    /// `\1` in the replacement is the first group. Throws Usage for a bad expression or replacement.
    Renamer(const std::string& expression, std::string replacement);

    /// Replaces every match. False if there was none.
    bool apply(std::string& path) const;

    /// An expression that matches just `text`.
    static std::string quote(std::string_view text);

private:
    std::shared_ptr<const re2::RE2> expression_;
    std::string replacement_;
};

} // namespace shardscope
