#include "core/storage/local/system.hpp"

#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

namespace shardscope {
namespace {

FileHook& hook()
{
    static FileHook instance;
    return instance;
}

Cause cause_of(int error_number)
{
    switch (error_number) {
    case ENOENT: return Cause::Missing;
    case EACCES:
    case EPERM:
    case EROFS: return Cause::Denied;
    case ENOSPC:
    case EDQUOT: return Cause::NoSpace;
    default: return Cause::Unavailable;
    }
}

} // namespace

void set_file_hook(FileHook new_hook)
{
    hook() = std::move(new_hook);
}

bool hook_allows(FileOperation operation, const std::filesystem::path& path, std::uint64_t size_bytes)
{
    errno = hook() ? hook()(operation, path, size_bytes) : 0;
    return errno == 0;
}

void fail_system(std::string_view action, const std::filesystem::path& path, int error_number)
{
    const Cause cause = cause_of(error_number);
    std::string reason = std::generic_category().message(error_number);
    if (cause == Cause::NoSpace) {
        reason = fmt::format("the {} is full; free some space or choose another destination",
                             error_number == ENOSPC ? "disk" : "disk quota");
    }
    throw Error(say(cause, "cannot {} {}: {}", action, file_name(path), reason),
                cause == Cause::Missing ? ErrorKind::NotFound : ErrorKind::Io);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept
{
    std::swap(number_, other.number_);
    return *this;
}

Descriptor::~Descriptor()
{
    if (number_ >= 0) {
        ::close(number_);
    }
}

Descriptor open_descriptor(const std::filesystem::path& path, int flags)
{
    constexpr mode_t mode = 0666;
    Descriptor file(hook_allows(FileOperation::Open, path) ? ::open(path.c_str(), flags | O_CLOEXEC, mode) : -1);
    if (!file) {
        fail_system((flags & O_CREAT) != 0 ? "create" : "open", path, errno);
    }
    return file;
}

void sync_path(const std::filesystem::path& path)
{
    const Descriptor file = open_descriptor(path, O_RDONLY);
    // Some network file systems cannot sync a folder, and say so with EINVAL.
    if ((!hook_allows(FileOperation::Sync, path) || ::fsync(file.get()) != 0) && errno != EINVAL) {
        fail_system("sync", path, errno);
    }
}

void rename_path(const std::filesystem::path& from, const std::filesystem::path& to)
{
    if (!hook_allows(FileOperation::Rename, to) || std::rename(from.c_str(), to.c_str()) != 0) {
        fail_system("rename to", to, errno);
    }
}

bool is_present(const std::filesystem::path& path)
{
    std::error_code ignored;
    return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

std::filesystem::path first_absent(std::filesystem::path path)
{
    while (path.has_relative_path() && !is_present(path.parent_path())) {
        path = path.parent_path();
    }
    return path;
}

void for_each_under(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& visit)
{
    if (is_folder(path)) {
        for (const std::string& name : list_folder(path)) {
            for_each_under(path / name, visit);
        }
    }
    visit(path);
}

} // namespace shardscope
