#include "core/formats/chunks/data_files.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

namespace shardscope {

std::uint32_t DataFiles::add(std::string_view name)
{
    if (const auto known = numbers_.find(name); known != numbers_.end()) {
        return known->second;
    }
    const auto path = member_path(folder_, name);
    File file{.entry = examine(path)};
    try {
        ByteSourcePtr bytes = open_input(path, file.entry);
        if (!path.store().is_distant()) { // It would take a round trip for each small file.
            reject_lfs_pointer(*bytes);
        }
        file.bytes = std::move(bytes);
    } catch (const Error& error) {
        file.damage = damage_from(error);
    }
    files_.push_back(std::move(file));
    return numbers_.emplace(name, files_.size() - 1).first->second;
}

DataFiles::Extent DataFiles::whole(std::uint32_t file) const
{
    return {0, files_[file].bytes ? files_[file].bytes->size_bytes() : 0, file};
}

Message DataFiles::damage(const Extent& extent) const
{
    const File& file = files_[extent.file];
    if (!file.bytes) {
        return file.damage;
    }
    const std::uint64_t size = file.bytes->size_bytes();
    if (extent.offset_bytes > size || extent.size_bytes > size - extent.offset_bytes) {
        return say(Cause::Truncated, "{} is truncated: it has {} bytes, but {} are needed from byte {}; copy it again",
                   file.bytes->name(), size, extent.size_bytes, extent.offset_bytes);
    }
    return {};
}

ByteSourcePtr DataFiles::open(const Extent& extent) const
{
    require_undamaged(damage(extent));
    return byte_range(files_[extent.file].bytes, extent.offset_bytes, extent.size_bytes);
}

void DataFiles::add_to(Fingerprint& fingerprint) const
{
    for (const auto& [name, number] : numbers_) {
        fingerprint.add_entry(files_[number].entry);
    }
}

} // namespace shardscope
