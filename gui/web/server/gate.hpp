#pragma once

#include "gui/web/server/http.hpp"

#include <vector>

namespace shardscope::web {

/// Decides who may ask. The token is the first part of every path: a cookie would also go to other people's servers
/// on the same host.
class Gate {
public:
    /// `hosts` are the names, beside those of loopback, by which the server may be called.
    explicit Gate(std::vector<std::string> hosts);

    [[nodiscard]] const std::string& token() const { return token_; }

    /// Throws a Refusal unless the token, Host and Origin are right. Returns the path after `/TOKEN`.
    std::string_view admit(const Request& request) const;

private:
    std::string token_;
    std::vector<std::string> hosts_;
};

} // namespace shardscope::web
