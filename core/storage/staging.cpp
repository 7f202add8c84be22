#include "core/storage/staging.hpp"

#include "core/model/fail.hpp"
#include "core/storage/byte_source.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"
#include "core/storage/output_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>

namespace shardscope {

namespace fs = std::filesystem;

namespace {

bool is_present(const fs::path& path)
{
    std::error_code ignored;
    return fs::exists(fs::symlink_status(path, ignored));
}

fs::path staging_folder(const fs::path& destination)
{
    constexpr std::size_t longest_name = 200;
    const std::string name = destination.filename();
    return destination.parent_path() /
           fmt::format(".{}{}", name.size() <= longest_name ? name : digest_text(digest_of(bytes_of(name))),
                       staging_suffix);
}

void create_folders(const fs::path& folder)
{
    if (is_folder(folder)) {
        return;
    }
    create_folders(folder.parent_path());
    if (::mkdir(folder.c_str(), 0777) != 0 && (errno != EEXIST || !is_folder(folder))) {
        fail_system("create the folder", folder, errno);
    }
    sync_path(folder.parent_path());
}

/// A folder comes after what is in it.
void for_each_under(const fs::path& path, void (*visit)(const fs::path&))
{
    if (is_folder(path)) {
        for (const std::string& name : list_folder(path)) {
            for_each_under(path / name, visit);
        }
    }
    visit(path);
}

void rename_path(const fs::path& from, const fs::path& to)
{
    if (!hook_allows(FileOperation::Rename, to) || std::rename(from.c_str(), to.c_str()) != 0) {
        fail_system("rename to", to, errno);
    }
}

[[noreturn]] void fail_appeared(const fs::path& destination)
{
    fail(ErrorKind::Usage, "{} appeared while the job ran, and was left alone; choose another destination",
         destination.string());
}

} // namespace

Staging::Staging(const Location& destination)
    : destination_(resolved_path(destination).key()), folder_(staging_folder(destination_)),
      staged_(folder_ / "new" / destination_.filename())
{
    create_folders(destination_.parent_path());
    lock();
    clear();
    if (::mkdir(staged_.parent_path().c_str(), 0777) != 0) {
        fail_system("write in", destination_.parent_path(), errno);
    }
}

Staging::~Staging()
{
    try {
        clear();
    } catch (const std::exception&) {
        return; // What is left is for the next job to clear or to put back.
    }
    std::error_code ignored;
    fs::remove(folder_ / "lock", ignored);
    lock_ = Descriptor(); // NFS cannot remove a folder while a file in it is open.
    fs::remove(folder_, ignored);
}

void Staging::lock()
{
    const fs::path file = folder_ / "lock";
    // A job that is just ending removes the folder and its lock file, so the lock counts only if the file is still
    // there.
    for (int attempt = 0; attempt < 100; ++attempt) {
        if (::mkdir(folder_.c_str(), 0777) != 0 && errno != EEXIST) {
            fail_system("write in", destination_.parent_path(), errno);
        }
        if (fs::is_symlink(folder_)) {
            fail(ErrorKind::Usage, "{} is a symbolic link where the job needs a folder; remove it", folder_.string());
        }
        lock_ = Descriptor(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
        if (!lock_ && errno != ENOENT) {
            fail_system("write in", destination_.parent_path(), errno);
        }
        if (lock_ && ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
            if (errno == EWOULDBLOCK) {
                break;
            }
            // With no locks on this file system, leftovers cannot be told from a running job.
            if (list_folder(folder_).size() > 1) {
                fail(ErrorKind::Usage, "another job may be writing {}; if none is, remove {}", destination_.string(),
                     folder_.string());
            }
        }
        struct stat held{};
        struct stat named{};
        if (lock_ && ::fstat(lock_.get(), &held) == 0 && ::stat(file.c_str(), &named) == 0 &&
            held.st_ino == named.st_ino) {
            return;
        }
    }
    fail(ErrorKind::Usage, "another job is writing {}; wait for it, or choose another destination",
         destination_.string());
}

void Staging::clear()
{
    if (is_present(folder_ / "old") && !is_present(destination_)) {
        rename_path(folder_ / "old", destination_);
    }
    std::error_code error;
    // "old" must never be seen half removed, since it may be put back.
    fs::remove_all(folder_ / "new", error);
    if (!error && is_present(folder_ / "old")) {
        rename_path(folder_ / "old", folder_ / "new");
        fs::remove_all(folder_ / "new", error);
    }
    if (error) {
        fail_system("clear", folder_, error.value());
    }
}

void Staging::sync() const
{
    for_each_under(staged_, sync_path);
}

void Staging::evict() const
{
    for_each_under(staged_, evict_file);
}

void evict_file(const fs::path& path)
{
    ::posix_fadvise(open_descriptor(path, O_RDONLY).get(), 0, 0, POSIX_FADV_DONTNEED);
}

void Staging::publish(bool replace)
{
    const unsigned flags = replace && is_present(destination_) ? RENAME_EXCHANGE : RENAME_NOREPLACE;
    if (!hook_allows(FileOperation::RenameWithFlags, destination_) ||
        ::renameat2(AT_FDCWD, staged_.c_str(), AT_FDCWD, destination_.c_str(), flags) != 0) {
        if (errno == EEXIST) {
            fail_appeared(destination_);
        }
        if (errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP) {
            fail_system("rename to", destination_, errno);
        }
        publish_in_steps(replace);
    }
    sync_path(destination_.parent_path());
}

/// For file systems whose rename takes no flags. If we die between the steps, clear() puts the old one back.
void Staging::publish_in_steps(bool replace)
{
    if (is_present(destination_)) {
        if (!replace) {
            fail_appeared(destination_);
        }
        rename_path(destination_, folder_ / "old");
    }
    rename_path(staged_, destination_);
}

void replace_file(const Location& file, std::string_view bytes)
{
    if (is_present(file.key()) && !is_file(file)) {
        fail(ErrorKind::Usage, "{} is not an ordinary file; give the name of one", file);
    }
    Staging staging(file);
    write_whole_file(staging.path(), bytes);
    staging.sync();
    staging.publish(true);
}

} // namespace shardscope
