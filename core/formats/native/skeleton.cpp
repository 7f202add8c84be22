#include "core/formats/native/skeleton.hpp"

#include "core/storage/files.hpp"
#include "core/storage/local_copy.hpp"

#include <algorithm>
#include <array>

namespace shardscope::native {

void Skeleton::edit(const std::function<Ranges(const std::string& path)>& change)
{
    const LocalCopy temporary(*owned_bytes("", ""));
    if (size_bytes_ > 0) {
        const OutputFile file(temporary.path(), 0);
        file.write_at(size_bytes_ - 1, std::array{std::byte{0}});
        write_to(file);
        file.close();
    }
    Ranges data = change(temporary.path());
    const ByteSourcePtr changed = open_input(temporary.path());
    size_bytes_ = changed->size_bytes();
    data.emplace(size_bytes_, 0);
    runs_.clear();
    std::uint64_t begin = 0;
    for (const auto& [offset_bytes, size] : data) {
        if (offset_bytes > begin) {
            runs_.emplace(begin, changed->read_string(begin, offset_bytes - begin));
        }
        begin = offset_bytes + size;
    }
}

void Skeleton::write_to(const OutputFile& file) const
{
    std::for_each(runs_.rbegin(), runs_.rend(),
                  [&](const auto& run) { file.write_at(run.first, bytes_of(run.second)); });
}

} // namespace shardscope::native
