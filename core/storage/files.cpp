#include "core/storage/files.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/remote/waiting.hpp"

#include <sys/stat.h>

#include <algorithm>

namespace shardscope {

std::optional<StoreEntry> examine(const Location& location)
{
    return location.store().examine(location);
}

bool is_file(const Location& location)
{
    const auto entry = location.store().look_for(location);
    return entry && entry->kind == StoreEntry::Kind::File;
}

bool is_folder(const Location& location)
{
    const auto entry = location.store().look_for(location);
    return entry && entry->kind == StoreEntry::Kind::Folder;
}

bool is_same_file(const Location& a, const Location& b)
{
    const auto first = a.store().look_for(a);
    const auto second = b.store().look_for(b);
    return first && second && first->identity == second->identity;
}

std::string identity_among_machines(const Location& location)
{
    if (location.store().is_distant()) {
        return location.text();
    }
    // A device has another number on each machine, and no copy can keep the time of the last change of status.
    struct stat status{};
    return ::stat(location.text().c_str(), &status) == 0
               ? fmt::format("{} {}.{}", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec)
               : "";
}

std::vector<std::string> list_folder(const Location& folder)
{
    std::vector<std::string> names = folder.store().names(folder);
    std::ranges::sort(names, natural_less);
    return names;
}

Location resolved_path(const Location& location)
{
    return location.store().resolve(location);
}

ByteSourcePtr open_input(const Location& file)
{
    return open_input(file, examine(file));
}

ByteSourcePtr open_input(const Location& file, const std::optional<StoreEntry>& entry)
{
    if (!entry || entry->kind == StoreEntry::Kind::BrokenLink) {
        fail(ErrorKind::NotFound, "{} is missing; copy or download it again", file);
    }
    if (entry->kind != StoreEntry::Kind::File) {
        fail(ErrorKind::Corrupt, "{} is not an ordinary file", file);
    }
    return file.store().open(file, *entry);
}

void for_each_file(const Location& near, std::size_t count, const std::function<void(std::size_t)>& body)
{
    if (near.store().is_distant()) {
        remote::in_parallel(count, body);
        return;
    }
    for (std::size_t i = 0; i < count; ++i) {
        body(i);
    }
}

void reject_lfs_pointer(const ByteSource& file)
{
    constexpr std::string_view start = "version https://git-lfs.github.com/spec/";
    constexpr std::uint64_t longest = 1024;
    if (file.size_bytes() <= longest && file.read_string(0, file.size_bytes()).starts_with(start)) {
        fail(ErrorKind::Corrupt, "{} is a Git LFS pointer, not the data; run 'git lfs pull' in its repository",
             file.name());
    }
}

std::string file_at_fault(const Message& message)
{
    const std::string& file = message.facts().file;
    return file.empty() || is_folder(file) ? "" : file;
}

void fail_changed(const Message& file)
{
    fail(Cause::Changed, "{} has changed or gone since the checkpoint was opened; open it again", file);
}

} // namespace shardscope
