#include "core/model/kernels/buffer.hpp"

#include <sys/mman.h>

#include <new>

namespace shardscope {
namespace {

constexpr std::align_val_t buffer_alignment{64};
/// The heap of each thread would keep a larger block after it is freed, and no budget would hold.
constexpr std::size_t largest_heap_buffer_bytes = std::size_t{1} << 20U;

} // namespace

std::byte* Buffer::allocate(std::size_t size_bytes)
{
    if (size_bytes <= largest_heap_buffer_bytes) {
        return static_cast<std::byte*>(::operator new(size_bytes, buffer_alignment));
    }
    void* const start = ::mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        throw std::bad_alloc();
    }
    ::madvise(start, size_bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(start);
}

void Buffer::Release::operator()(std::byte* data) const
{
    if (size_bytes <= largest_heap_buffer_bytes) {
        ::operator delete(data, buffer_alignment);
    } else {
        ::munmap(data, size_bytes);
    }
}

} // namespace shardscope
