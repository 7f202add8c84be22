#include "core/storage/mapping.hpp"

#include "core/storage/files.hpp"
#include "core/storage/local/input_file.hpp"
#include "core/storage/local/system.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

namespace shardscope {

std::optional<FilePlace> place_in_file(const ByteSource& source, std::uint64_t offset_bytes, std::uint64_t size_bytes)
{
    const auto* mappable = dynamic_cast<const Mappable*>(&source);
    if (mappable == nullptr || offset_bytes > source.size_bytes() || size_bytes > source.size_bytes() - offset_bytes) {
        return std::nullopt;
    }
    return mappable->place_of(offset_bytes, size_bytes);
}

std::shared_ptr<std::byte> map_privately(const FilePlace& place, std::uint64_t size_bytes)
{
    const Descriptor file(::open(place.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat now{};
    if (!file || ::fstat(file.get(), &now) != 0 || version_of(now) != place.version ||
        std::cmp_less(now.st_size, place.offset_bytes + size_bytes)) {
        return nullptr;
    }
    if (const auto entry = examine(std::filesystem::path(place.path)); !entry || entry->identity != place.identity) {
        return nullptr;
    }
    const std::uint64_t lead_bytes = place.offset_bytes % static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
    const std::size_t length = lead_bytes + size_bytes;
    // Without a reservation, a file may be larger than memory.
    void* const start = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(),
                               static_cast<off_t>(place.offset_bytes - lead_bytes));
    if (start == MAP_FAILED) {
        return nullptr;
    }
    return {static_cast<std::byte*>(start) + lead_bytes, [start, length](std::byte*) { ::munmap(start, length); }};
}

} // namespace shardscope
