#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

namespace shardscope::cli {

/// Buffered standard output that throws Io once a write fails. What has not been flushed is dropped with it.
class Output {
public:
    explicit Output(std::ostream& stream) : stream_(stream) {}

    /// Writes `bytes` as they are: text from a file goes through printable() first.
    Output& operator<<(std::string_view bytes);

    /// Writes printable(text) and a newline.
    void line(std::string_view text);

    void flush();

private:
    void send(std::string_view bytes);

    std::ostream& stream_;
    std::string buffer_;
};

} // namespace shardscope::cli
