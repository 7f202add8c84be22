#pragma once

#include "core/model/message.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace shardscope {

struct ReadForecast;

struct RangeRead {
    std::uint64_t offset_bytes = 0;
    std::span<std::byte> out;
};

/// Stored bytes: a file, a range of one, or a decoded view of one. Safe to read from several threads at once.
class ByteSource {
public:
    ByteSource() = default;
    ByteSource(const ByteSource&) = delete;
    ByteSource& operator=(const ByteSource&) = delete;
    virtual ~ByteSource() = default;

    /// For messages: the file, and the member of it if need be.
    [[nodiscard]] virtual Message name() const = 0;
    [[nodiscard]] virtual std::uint64_t size_bytes() const = 0;

    /// Fills all of `out`, or throws Error: Corrupt if the range passes the end or fails a checksum, Io if the
    /// device fails. `out` is unspecified after a throw.
    virtual void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const = 0;

    /// read_at for each. A store with a long round trip sends them all at once.
    virtual void read_ranges(std::span<const RangeRead> reads) const;

    /// Adds what a read of that range would fetch from a distant store. It reads nothing, and may be a little off.
    virtual void forecast(std::uint64_t /*offset_bytes*/, std::uint64_t /*size_bytes*/, ReadForecast& /*out*/) const {}

    /// A view for one thread that remembers enough (a decoder's state, a checked block) to make rising reads cheap,
    /// or null if there is nothing to remember. It must not outlive this source.
    [[nodiscard]] virtual std::unique_ptr<ByteSource> open_cursor() const { return nullptr; }

    /// Of a cursor: memory that it holds only to save a short re-read, and that is worth dropping when memory is short.
    [[nodiscard]] virtual std::size_t cached_bytes() const { return 0; }

    /// Completes a checksum that covers the whole source, reading whatever has not been read yet. Throws Corrupt.
    virtual void check_whole() const {}

    [[nodiscard]] std::string read_string(std::uint64_t offset_bytes, std::uint64_t size_bytes) const;

protected:
    /// Throws Corrupt, calling the source truncated, unless the range lies within it.
    void require_range(std::uint64_t offset_bytes, std::uint64_t size_bytes) const;
};

using ByteSourcePtr = std::shared_ptr<const ByteSource>;

/// All of `source`. Throws Unsupported if it is larger than `limit_bytes`.
std::string read_all(const ByteSource& source, std::uint64_t limit_bytes);

/// A range of `whole`. A range that passes its end fails when it is read.
ByteSourcePtr byte_range(ByteSourcePtr whole, std::uint64_t offset_bytes, std::uint64_t size_bytes);

ByteSourcePtr owned_bytes(Message name, std::string bytes);

/// `bytes` must outlive the result.
ByteSourcePtr borrowed_bytes(Message name, std::span<const std::byte> bytes);

inline std::span<const std::byte> bytes_of(std::string_view text)
{
    return std::as_bytes(std::span(text));
}

} // namespace shardscope
