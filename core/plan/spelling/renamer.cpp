#include "core/plan/spelling/renamer.hpp"

#include "core/model/fail.hpp"

#include <re2/re2.h>

namespace shardscope {

Renamer::Renamer(const std::string& expression, std::string replacement)
    : expression_(std::make_shared<const RE2>(expression, RE2::Quiet)), replacement_(std::move(replacement))
{
    if (!expression_->ok()) {
        fail(ErrorKind::Usage, "'{}' is not a regular expression ({}); see RE2's syntax", expression,
             expression_->error());
    }
    if (std::string error; !expression_->CheckRewriteString(replacement_, &error)) {
        fail(ErrorKind::Usage, "'{}' cannot replace '{}': {}", replacement_, expression, error);
    }
}

bool Renamer::apply(std::string& path) const
{
    return RE2::GlobalReplace(&path, *expression_, replacement_) > 0;
}

std::string Renamer::quote(std::string_view text)
{
    std::string quoted;
    for (const char c : text) {
        if (c == '=') {
            quoted += R"(\x3D)"; // A rule is parted at its first `=`.
        } else {
            quoted.append(std::string_view(R"(\.+*?()|[]{}^$)").find(c) != std::string_view::npos ? "\\" : "")
                .append(1, c);
        }
    }
    return quoted;
}

} // namespace shardscope
