#include "gui/web/server/gate.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/outline_rows.hpp"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <algorithm>

namespace shardscope::web {
namespace {

std::string random_token()
{
    std::string bytes(16, '\0');
    if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size())) != 1) {
        fail(ErrorKind::Io, "the system gives no random bytes for a token");
    }
    return to_hex(bytes);
}

/// Any port will do, since `ssh -L` may change it.
std::string_view without_port(std::string_view host)
{
    const std::size_t colon = host.rfind(':');
    return colon != std::string_view::npos && parse_integer(host.substr(colon + 1)) ? host.substr(0, colon) : host;
}

} // namespace

Gate::Gate(std::vector<std::string> hosts) : token_(random_token()), hosts_(std::move(hosts))
{
    std::ranges::transform(hosts_, hosts_.begin(), lower_case);
    hosts_.insert(hosts_.end(), {"localhost", "127.0.0.1", "[::1]"});
}

std::string_view Gate::admit(const Request& request) const
{
    const std::string prefix = "/" + token_;
    if (request.path.size() < prefix.size() || CRYPTO_memcmp(request.path.data(), prefix.data(), prefix.size()) != 0 ||
        (request.path.size() > prefix.size() && request.path[prefix.size()] != '/')) {
        throw Refusal(403, "the token is missing or wrong; use the whole address that 'shardscope serve' printed");
    }
    if (std::ranges::count(hosts_, lower_case(without_port(request.host))) == 0) {
        throw Refusal(403, "the Host header does not name this server; use the address that it printed");
    }
    if (request.origin && *request.origin != "http://" + request.host) {
        throw Refusal(403, "the Origin header names another site, and only this server's own page may ask");
    }
    return std::string_view(request.path).substr(prefix.size());
}

} // namespace shardscope::web
