#pragma once

#include "core/storage/byte_source.hpp"

#include <string_view>

namespace shardscope {

/// Reads a ByteSource from front to back through a small buffer, for formats whose metadata lies between large
/// payloads. Running past the end throws Corrupt, with a sentence that names no file.
class ByteStream {
public:
    /// `source` must outlive this.
    explicit ByteStream(const ByteSource& source, std::uint64_t position = 0) : source_(source), position_(position) {}

    [[nodiscard]] std::uint64_t position() const { return position_; }

    /// The next bytes, without taking them: `size_bytes` or more, unless the source ends. Valid until the next call.
    std::string_view peek(std::size_t size_bytes)
    {
        if (position_ + size_bytes > start_ + buffer_.size()) {
            fill(size_bytes);
        }
        return std::string_view(buffer_).substr(position_ - start_);
    }

    /// Valid until the next call.
    std::string_view take(std::uint64_t size_bytes)
    {
        require(size_bytes);
        const std::string_view taken = peek(size_bytes).substr(0, size_bytes);
        position_ += size_bytes;
        return taken;
    }

    /// Reads nothing.
    void skip(std::uint64_t size_bytes)
    {
        require(size_bytes);
        position_ += size_bytes;
    }

    /// An unsigned little-endian number of at most 8 bytes.
    std::uint64_t number(std::size_t size_bytes);
    /// Unsigned LEB128.
    std::uint64_t varint();

private:
    void fill(std::size_t size_bytes);
    void require(std::uint64_t size_bytes) const;

    const ByteSource& source_;
    std::uint64_t size_bytes_ = source_.size_bytes();
    std::uint64_t position_;
    /// Where `buffer_` starts in the source.
    std::uint64_t start_ = 0;
    std::string buffer_;
};

} // namespace shardscope
