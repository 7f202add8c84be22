#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace shardscope::web {

inline constexpr std::size_t max_header_bytes = std::size_t{32} << 10U;
inline constexpr std::size_t max_body_bytes = std::size_t{16} << 20U;
/// Parsed, a body can take twenty times its size. So only one that is larger than this is held at a time.
inline constexpr std::size_t max_small_body_bytes = std::size_t{64} << 10U;
inline constexpr unsigned max_connections = 128;

struct Request {
    std::string method;
    std::string path;
    std::string host;
    std::optional<std::string> origin;
    std::string body;
    /// Whether the client has gone, so that nobody waits for the answer. Safe from any thread.
    std::function<bool()> is_abandoned;
};

struct Response {
    unsigned status = 200;
    std::string type = "application/json";
    std::string body;
    std::vector<std::pair<const char*, std::string>> headers;
    /// If set, gives the body in parts, and then an empty one. If it throws, the client sees a broken answer.
    std::function<std::string()> next_part;
};

/// A request that is turned down with a status of its own.
class Refusal : public std::runtime_error {
public:
    Refusal(unsigned status, const std::string& sentence) : std::runtime_error(sentence), status_(status) {}

    [[nodiscard]] unsigned status() const { return status_; }

private:
    unsigned status_;
};

/// What a server serves. Both are called from many threads, and what they throw becomes `{"error": sentence}`.
struct Handlers {
    /// Sees a request before its body is read.
    std::function<void(const Request&)> admit;
    std::function<Response(const Request&)> answer;
};

} // namespace shardscope::web
