#include "core/model/error.hpp"

#include "core/model/fail.hpp"

namespace shardscope {
namespace {

Cause usual_cause(ErrorKind kind)
{
    switch (kind) {
    case ErrorKind::NotFound: return Cause::Missing;
    case ErrorKind::Corrupt: return Cause::Malformed;
    case ErrorKind::Unsupported: return Cause::Unsupported;
    case ErrorKind::Io: return Cause::Unavailable;
    default: return Cause::None;
    }
}

} // namespace

Error::Error(ErrorKind kind, std::string_view sentence) : Error(Message(std::string(sentence)), kind) {}

Error::Error(const Message& message, ErrorKind kind)
    : std::runtime_error(message.text()), kind_(kind),
      message_(message.facts().cause == Cause::None ? say(usual_cause(kind), "{}", message) : message)
{
}

ErrorKind kind_of(Cause cause)
{
    switch (cause) {
    case Cause::Unsupported: return ErrorKind::Unsupported;
    case Cause::Denied:
    case Cause::Unavailable:
    case Cause::NoSpace: return ErrorKind::Io;
    default: return ErrorKind::Corrupt;
    }
}

} // namespace shardscope
