#include "gui/web/server/http_server.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/local/system.hpp"
#include "core/view/wording.hpp"

#include <malloc.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <nlohmann/json.hpp>
#include <poll.h>

#include <system_error>
#include <utility>

namespace shardscope::web {
namespace {

constexpr unsigned idle_seconds = 30;
/// Less than idle_seconds, after which a connection that waited would be closed.
constexpr std::chrono::seconds longest_wait_for_turn(20);

struct EndTurn {
    void operator()(std::counting_semaphore<>* turn) const
    {
#ifdef __GLIBC__
        // Each connection's thread has a heap of its own, which would keep what parsing freed.
        ::malloc_trim(0);
#endif
        turn->release();
    }
};

/// A request, from its headers to the end of its answer.
struct Exchange {
    /// First, so that it ends after the body is freed.
    std::unique_ptr<std::counting_semaphore<>, EndTurn> turn;
    /// Its turn never came. The body is then read and dropped, since a client hears no answer while it sends.
    bool is_turned_away = false;
    Request request;
};

constexpr auto constant_headers = std::to_array<std::pair<const char*, const char*>>({
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                                "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    // The address holds the token.
    {"Referrer-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
});

unsigned status_of(ErrorKind kind)
{
    switch (kind) {
    case ErrorKind::Usage: return MHD_HTTP_BAD_REQUEST;
    case ErrorKind::NotFound: return MHD_HTTP_NOT_FOUND;
    case ErrorKind::Conflict:
    case ErrorKind::Cancelled: return MHD_HTTP_CONFLICT;
    case ErrorKind::Io: return MHD_HTTP_INTERNAL_SERVER_ERROR;
    default: return 422;
    }
}

/// Of the exception that is being handled.
Response failure()
{
    const auto saying = [](unsigned status, const std::string& sentence) {
        return Response{.status = status, .body = nlohmann::json{{"error", printable(sentence)}}.dump()};
    };
    try {
        throw;
    } catch (const Refusal& refusal) {
        return saying(refusal.status(), refusal.what());
    } catch (const Error& error) {
        return saying(status_of(error.kind()), worded(error, Face::Page));
    } catch (const std::exception& error) {
        return saying(MHD_HTTP_INTERNAL_SERVER_ERROR, error.what());
    }
}

/// A body that is made as it is sent.
struct Parts {
    std::function<std::string()> next;
    std::string part;
    std::size_t sent_bytes = 0;
};

ssize_t read_parts(void* given, std::uint64_t /*position*/, char* buffer, std::size_t room)
{
    Parts& parts = *static_cast<Parts*>(given);
    try {
        if (parts.sent_bytes == parts.part.size()) {
            parts.part = parts.next();
            parts.sent_bytes = 0;
        }
    } catch (const std::exception&) {
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    const std::size_t size = parts.part.copy(buffer, room, parts.sent_bytes);
    parts.sent_bytes += size;
    return size == 0 ? MHD_CONTENT_READER_END_OF_STREAM : static_cast<ssize_t>(size);
}

MHD_Response* create(Response& response)
{
    if (!response.next_part) {
        return MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY);
    }
    constexpr std::size_t block_bytes = std::size_t{64} << 10U;
    auto* parts = new Parts{.next = std::move(response.next_part)};
    MHD_Response* created = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, block_bytes, read_parts, parts,
                                                              [](void* given) { delete static_cast<Parts*>(given); });
    if (created == nullptr) {
        delete parts;
    }
    return created;
}

MHD_Result send(MHD_Connection* connection, Response response)
{
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> sent(create(response), MHD_destroy_response);
    if (!sent) {
        return MHD_NO;
    }
    MHD_add_response_header(sent.get(), "Content-Type", response.type.c_str());
    for (const auto& [name, value] : constant_headers) {
        MHD_add_response_header(sent.get(), name, value);
    }
    for (const auto& [name, value] : response.headers) {
        MHD_add_response_header(sent.get(), name, value.c_str());
    }
    return MHD_queue_response(connection, response.status, sent.get());
}

std::optional<std::string> header(MHD_Connection* connection, const char* name)
{
    const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

/// Refuses a body that is too large, or of unknown size.
std::size_t body_bytes_on(MHD_Connection* connection)
{
    if (header(connection, "Transfer-Encoding")) {
        throw Refusal(MHD_HTTP_LENGTH_REQUIRED, "send the body with a Content-Length, not in chunks");
    }
    const auto length = parse_integer(header(connection, "Content-Length").value_or("0"));
    if (!length || static_cast<std::uint64_t>(*length) > max_body_bytes) {
        throw Refusal(413, fmt::format("a request may hold at most {}", format_bytes(max_body_bytes)));
    }
    return static_cast<std::size_t>(*length);
}

Request request_on(MHD_Connection* connection, const char* method, const char* path)
{
    const int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    return {.method = method,
            .path = path,
            .host = header(connection, "Host").value_or(""),
            .origin = header(connection, "Origin"),
            .is_abandoned = [socket] {
                pollfd watched{.fd = socket, .events = POLLRDHUP};
                return ::poll(&watched, 1, 0) > 0;
            }};
}

/// Called once with the headers, then with each part of the body, and once more after it.
MHD_Result on_request(void* given, MHD_Connection* connection, const char* path, const char* method,
                      const char* /*version*/, const char* data, std::size_t* data_size, void** kept)
{
    auto& [handlers, large_body_turn] = *static_cast<HttpServer::Shared*>(given);
    try {
        if (*kept == nullptr) {
            auto begun = std::make_unique<Exchange>(Exchange{.request = request_on(connection, method, path)});
            handlers.admit(begun->request);
            if (body_bytes_on(connection) > max_small_body_bytes) {
                begun->is_turned_away = !large_body_turn.try_acquire_for(longest_wait_for_turn);
                begun->turn.reset(begun->is_turned_away ? nullptr : &large_body_turn);
            }
            *kept = begun.release();
            return MHD_YES;
        }
        Exchange& exchange = *static_cast<Exchange*>(*kept);
        if (const std::size_t size = std::exchange(*data_size, 0); size != 0) {
            exchange.request.body.append(data, exchange.is_turned_away ? 0 : size);
            return MHD_YES;
        }
        if (exchange.is_turned_away) {
            throw Refusal(429, "other large requests are at work already; try again in a moment");
        }
        return send(connection, handlers.answer(exchange.request));
    } catch (const std::exception&) {
        return send(connection, failure());
    }
}

void on_completed(void* /*given*/, MHD_Connection* /*connection*/, void** kept, MHD_RequestTerminationCode /*why*/)
{
    delete static_cast<Exchange*>(std::exchange(*kept, nullptr));
}

/// Sets `port` to the one that was bound.
Descriptor listen_on(const std::string& address, int& port)
{
    const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
        fail(ErrorKind::Usage, "--bind: '{}' is not a numeric address; give one such as 127.0.0.1 or ::1", address);
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
    Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int yes = 1;
    sockaddr_in6 bound{}; // The port lies at the same place in the smaller sockaddr_in.
    socklen_t size = sizeof bound;
    if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0 ||
        ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
        fail(ErrorKind::Usage, "cannot listen on port {} of {}: {}; choose another --port or --bind", port, address,
             std::generic_category().message(errno));
    }
    port = ntohs(bound.sin6_port);
    return socket;
}

} // namespace

HttpServer::HttpServer(const std::string& address, int port, Handlers handlers)
    : shared_{std::move(handlers)}, port_(port)
{
    const int socket = listen_on(address, port_).release();
    daemon_ = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, nullptr,
                               nullptr, &on_request, &shared_,                       //
                               MHD_OPTION_LISTEN_SOCKET, socket,                     //
                               MHD_OPTION_CONNECTION_MEMORY_LIMIT, max_header_bytes, //
                               MHD_OPTION_CONNECTION_LIMIT, max_connections,         //
                               MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds,          //
                               MHD_OPTION_NOTIFY_COMPLETED, &on_completed, nullptr, MHD_OPTION_END);
    if (daemon_ == nullptr) {
        fail(ErrorKind::Io, "cannot start the server on port {} of {}", port_, address);
    }
}

HttpServer::~HttpServer()
{
    MHD_stop_daemon(daemon_);
}

} // namespace shardscope::web
