#pragma once

#include "core/model/dtype.hpp"
#include "core/model/message.hpp"

#include <cstring>
#include <functional>
#include <string>

namespace shardscope {

/// Takes fields from bytes in memory. Running past their end throws Corrupt: "`what` is truncated or corrupt".
class ByteCursor {
public:
    /// `bytes` must outlive this.
    ByteCursor(std::string_view bytes, Message what) : rest_(bytes), what_(std::move(what)) {}

    [[nodiscard]] std::string_view rest() const { return rest_; }

    std::string_view take(std::uint64_t size_bytes)
    {
        if (size_bytes > rest_.size()) {
            fail_short();
        }
        const std::string_view taken = rest_.substr(0, size_bytes);
        rest_.remove_prefix(size_bytes);
        return taken;
    }

    /// Little-endian.
    template <typename Number>
    Number number()
    {
        Number value{};
        std::memcpy(&value, &take(sizeof value).front(), sizeof value);
        return value;
    }

    /// Unsigned LEB128.
    std::uint64_t varint();

private:
    [[noreturn]] void fail_short() const;

    std::string_view rest_;
    Message what_;
};

/// A Chunk::decode for big-endian elements; the halves of a complex number are swapped each on its own.
std::function<void(std::span<std::byte>)> byte_swapper(DType dtype);

} // namespace shardscope
