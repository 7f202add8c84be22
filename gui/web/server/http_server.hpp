#pragma once

#include "gui/web/server/http.hpp"

#include <semaphore>

struct MHD_Daemon;

namespace shardscope::web {

/// Serves from its construction to its destruction, which waits for the answers under way.
class HttpServer {
public:
    /// What the threads of the connections share.
    struct Shared {
        Handlers handlers;
        std::counting_semaphore<> large_body_turn{1};
    };

    /// `address` is numeric, and port 0 is any free one. Throws Usage.
    HttpServer(const std::string& address, int port, Handlers handlers);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    ~HttpServer();

    [[nodiscard]] int port() const { return port_; }

private:
    Shared shared_;
    int port_ = 0;
    MHD_Daemon* daemon_ = nullptr;
};

} // namespace shardscope::web
