#include "core/storage/byte_stream.hpp"

#include "core/model/fail.hpp"

#include <algorithm>

namespace shardscope {

void ByteStream::fill(std::size_t size_bytes)
{
    if (position_ <= start_ + buffer_.size() && start_ + buffer_.size() == size_bytes_) {
        return;
    }
    // After a skip, the next payload is probably near, so little is read. Otherwise the buffer grows.
    constexpr std::size_t least_bytes = 4096;
    constexpr std::size_t most_bytes = std::size_t{1} << 20U;
    const std::size_t ahead = position_ > start_ + buffer_.size() ? 0 : 2 * buffer_.size();
    const std::size_t wanted = std::max(size_bytes, std::clamp(ahead, least_bytes, most_bytes));
    buffer_ = source_.read_string(position_, std::min<std::uint64_t>(wanted, size_bytes_ - position_));
    start_ = position_;
}

void ByteStream::require(std::uint64_t size_bytes) const
{
    if (position_ > size_bytes_ || size_bytes > size_bytes_ - position_) {
        fail(Cause::Truncated, "it is truncated: {} bytes are needed at offset {}, but it has only {}; copy it again",
             size_bytes, position_, size_bytes_);
    }
}

std::uint64_t ByteStream::number(std::size_t size_bytes)
{
    std::uint64_t value = 0;
    take(size_bytes).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

std::uint64_t ByteStream::varint()
{
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const auto byte = static_cast<std::uint8_t>(take(1).front());
        value |= std::uint64_t{byte & 0x7FU} << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    fail(ErrorKind::Corrupt, "it is corrupt: the number before byte {} does not end", position_);
}

} // namespace shardscope
