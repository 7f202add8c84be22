#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace shardscope {

/// Scratch memory that is reused, and never cleared. It starts on a cache line, as the system's copies want.
class Buffer {
public:
    /// Growing loses the content.
    std::span<std::byte> take(std::size_t size_bytes)
    {
        if (size_bytes > capacity()) {
            data_.reset();
            data_ = {allocate(size_bytes), Release{size_bytes}};
        }
        return {data_.get(), size_bytes};
    }

    [[nodiscard]] std::size_t capacity() const { return data_ ? data_.get_deleter().size_bytes : 0; }

private:
    struct Release {
        std::size_t size_bytes;
        void operator()(std::byte* data) const;
    };

    static std::byte* allocate(std::size_t size_bytes);

    std::unique_ptr<std::byte, Release> data_;
};

} // namespace shardscope
