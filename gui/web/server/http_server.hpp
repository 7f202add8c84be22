#pragma once

#include "gui/web/server/http.hpp"

struct MHD_Daemon;

namespace shardscope::web {

/// Serves from its construction to its destruction, which waits for the answers under way.
class HttpServer {
public:
    /// `address` is numeric, and port 0 is any free one. Throws Usage.
    HttpServer(const std::string& address, int port, Handlers handlers);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    ~HttpServer();

    [[nodiscard]] int port() const { return port_; }

private:
    Handlers handlers_;
    int port_ = 0;
    MHD_Daemon* daemon_ = nullptr;
};

} // namespace shardscope::web
