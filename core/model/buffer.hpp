#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace shardscope {

/// Scratch memory that is reused, and never cleared.
class Buffer {
public:
    /// Growing loses the content.
    std::span<std::byte> take(std::size_t size_bytes)
    {
        if (size_bytes > capacity_) {
            data_.reset();
            capacity_ = 0;
            data_ = std::make_unique_for_overwrite<std::byte[]>(size_bytes); // NOLINT(*-avoid-c-arrays)
            capacity_ = size_bytes;
        }
        return {data_.get(), size_bytes};
    }

    [[nodiscard]] std::size_t capacity() const { return capacity_; }

private:
    std::unique_ptr<std::byte[]> data_; // NOLINT(*-avoid-c-arrays)
    std::size_t capacity_ = 0;
};

} // namespace shardscope
