#include "gui/web/browser.hpp"

#include "gui/web/render/reports.hpp"
#include "gui/web/server/gate.hpp"
#include "gui/web/server/http_server.hpp"
#include "gui/web/server/site.hpp"

namespace shardscope::web {
namespace {

void serve(const cli::ServeOptions& options, const std::function<void(int, const std::string&)>& while_serving)
{
    const Gate gate(options.hosts);
    Site site(options);
    const HttpServer server(
        options.address, options.port,
        {.admit = [&](const Request& request) { gate.admit(request); },
         .answer = [&](const Request& request) { return site.answer(gate.admit(request), request); }});
    while_serving(server.port(), gate.token());
}

} // namespace

const cli::Browser& browser()
{
    static constexpr cli::Browser functions{serve, listing_report, diff_report, plan_report};
    return functions;
}

} // namespace shardscope::web
