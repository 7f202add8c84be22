#pragma once

#include "core/model/message.hpp"

#include <stdexcept>
#include <string_view>

namespace shardscope {

enum class ErrorKind {
    Usage,       ///< The request makes no sense: a bad pattern, mesh, slice or destination.
    NotFound,    ///< A file or leaf does not exist.
    Corrupt,     ///< Stored bytes are truncated, inconsistent or fail their checksum.
    Unsupported, ///< Valid input that uses a feature that we lack, or passes a stated limit.
    Placeholder, ///< The data of a Placeholder was asked for.
    Conflict,    ///< A plan with conflicts was asked to run.
    Io,          ///< The system refused a read or a write.
    Cancelled,
};

/// Every failure of the library: a kind and facts for programs, and one sentence for people.
class Error : public std::runtime_error {
public:
    /// Control characters in `sentence` are escaped, since it often quotes a file.
    Error(ErrorKind kind, std::string_view sentence);
    /// A message with no cause gets the usual one of its kind.
    Error(const Message& message, ErrorKind kind);

    [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
    [[nodiscard]] const Message& message() const noexcept { return message_; }

private:
    ErrorKind kind_;
    Message message_;
};

} // namespace shardscope
