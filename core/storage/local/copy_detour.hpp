#pragma once

#include "core/model/kernels/buffer.hpp"

#include <algorithm>
#include <cstdint>

namespace shardscope {

/// On AMD's Zen 3 and 4, the kernel copies five times slower when the target lies 1 to 31 bytes further into its page
/// than the source does, which is just where malloc puts a large block. Gives a buffer to copy the start of such a run
/// through, or an empty one if there is no need.
inline std::span<std::byte> copy_detour(std::uint64_t from, std::uint64_t to, std::size_t size_bytes)
{
    constexpr std::size_t page_bytes = 4096;
    constexpr std::size_t detour_bytes = std::size_t{128} << 10U;
    if (size_bytes < 4 * page_bytes || (to - from - 1) % page_bytes >= 31) {
        return {};
    }
    thread_local Buffer buffer;
    const auto memory = buffer.take(detour_bytes + page_bytes);
    return memory.subspan((from + page_bytes / 2 - reinterpret_cast<std::uintptr_t>(memory.data())) % page_bytes,
                          std::min(size_bytes, detour_bytes));
}

} // namespace shardscope
