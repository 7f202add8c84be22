#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace shardscope {

/// For a large block that is about to be filled from its start: page faults would otherwise cost as much as the work.
inline void prefer_huge_pages(void* start, std::size_t size_bytes)
{
    constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;
    if (size_bytes >= 8 * huge_page_bytes &&
        std::align(huge_page_bytes, huge_page_bytes, start, size_bytes) != nullptr) {
        ::madvise(start, size_bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
    }
}

} // namespace shardscope
