#include "gui/web/server/site.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/view/values/slice_stream.hpp"
#include "gui/web/routes/table.hpp"
#include "gui/web/server/assets.hpp"

#include <algorithm>
#include <memory>

namespace shardscope::web {
namespace {

std::string type_of(std::string_view name)
{
    if (name.ends_with(".svg")) {
        return "image/svg+xml";
    }
    return fmt::format("text/{}; charset=utf-8",
                       name.ends_with(".js") ? "javascript" : name.substr(name.rfind('.') + 1));
}

Json body_of(const Request& request)
{
    try {
        Json body = request.body.empty() ? Json::object() : parse_json(request.body);
        if (!body.is_object()) {
            fail(ErrorKind::Usage, "it is not an object");
        }
        return body;
    } catch (const Error& error) {
        fail(ErrorKind::Usage, "the body must be one JSON object: {}", error.what());
    }
}

void require_method(const Request& request, std::string_view method)
{
    if (request.method != method) {
        throw Refusal(405, fmt::format("use {} for this address", method));
    }
}

} // namespace

Site::Site(const cli::ServeOptions& options) : workspace_(options)
{
    for (RouteGroup* routes : route_groups()) {
        const std::vector<Route> group = routes();
        routes_.insert(routes_.end(), group.begin(), group.end());
    }
}

Response Site::answer(std::string_view path, const Request& request)
{
    if (path.empty()) {
        // The page's own addresses are relative, and so need the slash.
        require_method(request, "GET");
        return {.status = 307, .headers = {{"Location", request.path + "/"}}};
    }
    path.remove_prefix(1);
    if (constexpr std::string_view downloads = "download/"; path.starts_with(downloads)) {
        require_method(request, "GET");
        return download(path.substr(downloads.size()));
    }
    constexpr std::string_view api = "api/";
    if (path.starts_with(api)) {
        if (const auto route = std::ranges::find(routes_, path.substr(api.size()), &Route::name);
            route != routes_.end()) {
            require_method(request, "POST");
            return call(*route, request);
        }
    }
    const std::string_view name = path.empty() ? "index.html" : path;
    if (const auto text = asset(name)) {
        require_method(request, "GET");
        return {.type = type_of(name), .body = std::string(*text)};
    }
    fail(ErrorKind::NotFound, "there is no page or route '{}'", path.substr(0, 100));
}

Response Site::call(const Route& route, const Request& request)
{
    const bool is_heavy = route.cost == Route::Cost::Heavy;
    // An abandoned request takes a moment to notice, and the one that replaces it should not be refused for that.
    if (is_heavy && !heavy_slots_.try_acquire_for(std::chrono::seconds(2))) {
        throw Refusal(429, fmt::format("{} requests are at work already; try again in a moment", max_heavy_requests));
    }
    const auto release = [](std::counting_semaphore<>* slots) { slots->release(); };
    const std::unique_ptr<std::counting_semaphore<>, decltype(release)> slot(is_heavy ? &heavy_slots_ : nullptr);
    const Json body = body_of(request);
    const Fields given(body);
    const auto work = [&] {
        return route.answer({.workspace = workspace_, .request = request, .given = given})
            .dump(-1, ' ', false, Json::error_handler_t::replace);
    };
    return {.body =
                given.has("once") ? replays_.once(fmt::format("{} {}", route.name, given.text("once")), work) : work()};
}

Response Site::download(std::string_view number)
{
    const auto asked = workspace_.downloads().find(parse_integer(number).value_or(-1));
    if (!asked) {
        fail(ErrorKind::NotFound, "that export is no longer kept; ask for it again");
    }
    if (!download_slots_.try_acquire()) {
        throw Refusal(429, fmt::format("{} exports are under way already; wait for one", max_downloads));
    }
    const std::shared_ptr<std::counting_semaphore<>> slot(&download_slots_, [](auto* slots) { slots->release(); });
    const auto stream = std::make_shared<SliceStream>(asked->subject, asked->format);
    return {.type = "application/octet-stream",
            .headers = {{"Content-Disposition",
                         fmt::format("attachment; filename=\"{}.{}\"", export_stem(asked->subject.leaf()),
                                     asked->format == SliceFormat::Npy ? "npy" : "csv")}},
            .next_part = [slot, stream] { return stream->next(); }};
}

} // namespace shardscope::web
