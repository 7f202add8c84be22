#include "core/storage/local/permissions.hpp"

#include "core/storage/local/system.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <optional>

namespace shardscope {

namespace fs = std::filesystem;

namespace {

struct Rights {
    fs::path path;
    bool is_folder;
    mode_t mode;
    uid_t owner;
    gid_t group;
};

std::optional<Rights> rights_of(const fs::path& path)
{
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) {
        return std::nullopt;
    }
    return Rights{path, S_ISDIR(status.st_mode), status.st_mode & 07777U, status.st_uid, status.st_gid};
}

std::optional<Rights> most_private_file(const fs::path& folder)
{
    std::optional<Rights> found;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error); entry != decltype(entry)(); entry.increment(error)) {
        if (auto file = rights_of(entry->path());
            file && !file->is_folder && (!found || std::popcount(file->mode) < std::popcount(found->mode))) {
            found = std::move(file);
        }
    }
    return found;
}

/// Where there is an access list, the group's bits of the mode are only its upper limit.
void copy_access_list(const fs::path& from, const fs::path& to)
{
    constexpr const char* name = "system.posix_acl_access";
    std::string list(std::max<ssize_t>(::getxattr(from.c_str(), name, nullptr, 0), 0), 0);
    if (list.empty()) {
        ::removexattr(to.c_str(), name);
    } else if (::getxattr(from.c_str(), name, list.data(), list.size()) < 0 ||
               ::setxattr(to.c_str(), name, list.data(), list.size(), 0) != 0) {
        fail_system("set the permissions of", to, errno);
    }
}

void imitate(const Rights& now, const Rights& model)
{
    const char* const path = now.path.c_str();
    mode_t mode = model.mode;
    if (now.is_folder != model.is_folder) {
        mode = now.is_folder ? (mode & 0666U) | ((mode & 0444U) >> 2U) : mode & now.mode;
    }
    if ((now.owner != model.owner || now.group != model.group) && ::chown(path, model.owner, model.group) != 0 &&
        ::chown(path, now.owner, model.group) != 0) {
        mode &= ~070U | ((mode & 07U) << 3U);
    }
    copy_access_list(model.path, now.path);
    // The job must still be able to read the result back and to move it.
    mode = now.is_folder ? mode | 0700U : (mode & 0777U) | 0400U;
    if (::chmod(path, mode) != 0 && (now.mode & ~mode & 077U) != 0) {
        fail_system("set the permissions of", now.path, errno);
    }
}

} // namespace

void inherit_permissions(const fs::path& staged, const fs::path& old)
{
    const auto top = rights_of(old);
    if (!top) {
        return;
    }
    const auto any_file = top->is_folder ? most_private_file(old) : top;
    for_each_under(staged, [&](const fs::path& path) {
        const auto now = rights_of(path);
        if (!now) {
            fail_system("set the permissions of", path, errno);
        }
        auto model = path == staged ? top : rights_of(old / path.lexically_relative(staged));
        if (path == staged && !now->is_folder && any_file) {
            model->mode &= any_file->mode; // One file takes the place of a folder and of the files in it.
        } else if (!model) {
            model = now->is_folder ? top : any_file;
        }
        if (model) {
            imitate(*now, *model);
        }
    });
}

} // namespace shardscope
