#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <span>

namespace shardscope {

/// Scratch memory that is reused, and never cleared. It starts on a cache line, as the system's copies want.
class Buffer {
public:
    /// Growing loses the content.
    std::span<std::byte> take(std::size_t size_bytes)
    {
        if (size_bytes > capacity_) {
            data_.reset();
            capacity_ = 0;
            data_.reset(static_cast<std::byte*>(::operator new(size_bytes, alignment)));
            capacity_ = size_bytes;
        }
        return {data_.get(), size_bytes};
    }

    [[nodiscard]] std::size_t capacity() const { return capacity_; }

private:
    static constexpr std::align_val_t alignment{64};

    struct Release {
        void operator()(std::byte* data) const { ::operator delete(data, alignment); }
    };

    std::unique_ptr<std::byte, Release> data_;
    std::size_t capacity_ = 0;
};

} // namespace shardscope
