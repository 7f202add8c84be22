#pragma once

#include "core/model/json.hpp"
#include "core/storage/remote/transfer.hpp"

#include <optional>

/// Requests that are tried again while their failure may pass. What is thrown is an Io error, which is never damage,
/// or one of Cause::Changed.
namespace shardscope::remote {

struct Call {
    /// Starts every error: "cannot read s3://bucket/key".
    Message failure;
    /// Called for each attempt, so that signatures and tokens are fresh.
    std::function<Request()> request;
    /// For the answers that only this service knows to be worth another attempt. May be empty.
    std::function<bool(const Response&)> is_transient;
    enum class Redirects : std::uint8_t { None, WithinHost, All } redirects = Redirects::All;
    /// As for transfer(). It hears each attempt from its start.
    Receiver receive;
};

/// The first answer that is not transient, whatever its status.
Response send(const Call& call);

/// What is known of the file that a range is read from.
struct Expected {
    Message file;
    std::uint64_t size_bytes = 0;
    /// A header that names the version, and its value. An answer with another is Cause::Changed.
    std::string version_header;
    std::string version;
};

/// Fills `out`, resuming where an attempt broke off. Gives the answer if it is a refusal for the service to explain.
std::optional<Response> read_range(const Call& call, const Expected& expected, std::uint64_t offset_bytes,
                                   std::span<std::byte> out);

/// A server's refusal to show a name to credentials that are themselves sound, or to none.
class Forbidden : public Error {
public:
    explicit Forbidden(const Message& message);
};

/// Runs `body` on the JSON of an answer. One that is not as expected is an Io error, since no checkpoint is at fault.
void interpret_answer(const Message& failure, const Response& response, const std::function<void(const Json&)>& body);

/// For an answer that the service has no better words for. `detail` is the server's own name for it, or empty.
[[noreturn]] void fail_answer(const Message& failure, const Response& response, std::string_view detail = {});

} // namespace shardscope::remote
