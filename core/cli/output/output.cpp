#include "core/cli/output/output.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <cerrno>
#include <ostream>
#include <system_error>

namespace shardscope::cli {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{64} << 10U;

} // namespace

Output& Output::operator<<(std::string_view bytes)
{
    if (buffer_.size() + bytes.size() > buffer_bytes) {
        flush();
    }
    if (bytes.size() > buffer_bytes) {
        send(bytes);
    } else {
        buffer_ += bytes;
    }
    return *this;
}

void Output::line(std::string_view text)
{
    *this << printable(text) << "\n";
}

void Output::flush()
{
    send(buffer_);
    buffer_.clear();
}

void Output::send(std::string_view bytes)
{
    errno = 0;
    if (!stream_.write(bytes.data(), static_cast<std::streamsize>(bytes.size())).flush()) {
        const int cause = errno == 0 ? EIO : errno;
        fail(ErrorKind::Io, "cannot write to standard output: {}", std::generic_category().message(cause));
    }
}

} // namespace shardscope::cli
