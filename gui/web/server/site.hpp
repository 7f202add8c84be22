#pragma once

#include "gui/web/server/call.hpp"
#include "gui/web/server/replays.hpp"

#include <semaphore>

namespace shardscope::web {

/// The page and its JSON routes, for requests that the gate has admitted. Safe from any thread.
class Site {
public:
    static constexpr int max_heavy_requests = 4;
    static constexpr int max_downloads = 4;

    explicit Site(const cli::ServeOptions& options);

    /// `path` is what follows the token: nothing, or else a slash and a name.
    Response answer(std::string_view path, const Request& request);

private:
    Response call(const Route& route, const Request& request);
    Response download(std::string_view number);

    Workspace workspace_;
    Replays replays_;
    std::vector<Route> routes_;
    std::counting_semaphore<> heavy_slots_{max_heavy_requests};
    std::counting_semaphore<> download_slots_{max_downloads};
};

} // namespace shardscope::web
