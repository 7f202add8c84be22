#include "core/storage/local/local_store.hpp"

#include "core/storage/local/input_file.hpp"
#include "core/storage/system.hpp"

#include <sys/stat.h>

namespace shardscope {

namespace fs = std::filesystem;

namespace {

StoreEntry::Kind entry_kind(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG: return StoreEntry::Kind::File;
    case S_IFDIR: return StoreEntry::Kind::Folder;
    case S_IFLNK: return StoreEntry::Kind::BrokenLink;
    default: return StoreEntry::Kind::Other;
    }
}

bool means_absent(int error_number)
{
    return error_number == ENOENT || error_number == ENOTDIR || error_number == ELOOP || error_number == ENAMETOOLONG;
}

class LocalStore final : public Store {
public:
    [[nodiscard]] std::string address() const override { return {}; }

    [[nodiscard]] std::optional<StoreEntry> examine(const Location& location) const override
    {
        const char* const path = location.key().c_str();
        struct stat status{};
        const auto is_found = [&](int result) {
            if (result != 0 && !means_absent(errno)) {
                fail_system("open", location.key(), errno);
            }
            return result == 0;
        };
        if (!is_found(hook_allows(FileOperation::Examine, location.key()) ? ::lstat(path, &status) : -1)) {
            return std::nullopt;
        }
        const bool is_link = S_ISLNK(status.st_mode);
        if (struct stat target{}; is_link && is_found(::stat(path, &target))) {
            status = target;
        }
        return StoreEntry{location.name(),
                          entry_kind(status.st_mode),
                          static_cast<std::uint64_t>(status.st_size),
                          version_of(status),
                          fmt::format("{}:{}", status.st_dev, status.st_ino),
                          is_link};
    }

    [[nodiscard]] std::vector<StoreEntry> list(const Location& folder) const override
    {
        std::vector<StoreEntry> entries;
        for (const std::string& name : names(folder)) {
            if (auto entry = examine(folder / name)) {
                entries.push_back(*std::move(entry));
            }
        }
        return entries;
    }

    [[nodiscard]] std::vector<std::string> names(const Location& folder) const override
    {
        if (!hook_allows(FileOperation::Examine, folder.key())) {
            fail_system("list", folder.key(), errno);
        }
        std::vector<std::string> found;
        std::error_code error;
        for (fs::directory_iterator entry(folder.key(), error); !error && entry != fs::directory_iterator();
             entry.increment(error)) {
            found.push_back(entry->path().filename());
        }
        if (error) {
            fail_system("list", folder.key(), error.value());
        }
        return found;
    }

    [[nodiscard]] ByteSourcePtr open(const Location& file, const StoreEntry& entry) const override
    {
        return open_local_input(file, entry);
    }

    [[nodiscard]] Location resolve(const Location& location) const override
    {
        std::error_code error;
        const fs::path absolute = fs::absolute(location.key(), error);
        const fs::path resolved = error ? absolute : fs::weakly_canonical(absolute, error);
        if (error) {
            fail_system("use the path", location.key(), error.value());
        }
        return Location(local_store(), resolved).without_trailing_slash();
    }
};

} // namespace

const std::shared_ptr<const Store>& local_store()
{
    static const std::shared_ptr<const Store> instance = std::make_shared<LocalStore>();
    return instance;
}

} // namespace shardscope
