#include "core/storage/local/local_store.hpp"

#include "core/storage/local/file_sink.hpp"
#include "core/storage/local/input_file.hpp"
#include "core/storage/local/local_staging.hpp"
#include "core/storage/local/staging_folder.hpp"
#include "core/storage/local/system.hpp"

#include <fcntl.h>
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

    void check_publishing(const Location& destination, bool is_folder) const override
    {
        check_local_publishing(resolve(destination).key(), is_folder);
    }

    [[nodiscard]] std::unique_ptr<Staging> stage(const Location& destination, const StagingTerms& terms) const override
    {
        return stage_locally(resolve(destination).key(), terms.threads);
    }

    [[nodiscard]] std::optional<Location> find_staged(const Location& destination, const std::string& id,
                                                      const StagingTerms& /*terms*/) const override
    {
        return StagingFolder::find(resolve(destination).key(), id);
    }

    [[nodiscard]] std::unique_ptr<ByteSink> create(const Location& file, std::uint64_t size_bytes) const override
    {
        return create_local_file(file, size_bytes);
    }

    void create_folder(const Location& folder) const override
    {
        std::error_code error;
        fs::create_directories(folder.key(), error);
        if (error) {
            fail_system("create the folder", folder.key(), error.value());
        }
    }

    void sync(const Location& file) const override { sync_path(file.key()); }

    void evict(const Location& location) const override
    {
        for_each_under(location.key(), [](const fs::path& path) {
            ::posix_fadvise(open_descriptor(path, O_RDONLY).get(), 0, 0, POSIX_FADV_DONTNEED);
        });
    }

    [[nodiscard]] std::optional<std::uint64_t> free_bytes(const Location& location) const override
    {
        std::error_code error;
        const fs::path path = location.absolute().key();
        const fs::space_info space =
            fs::space(fs::exists(path, error) ? path : first_absent(path).parent_path(), error);
        // Some network and FUSE file systems report no size at all.
        return error || space.capacity == 0 ? std::nullopt : std::optional<std::uint64_t>(space.available);
    }
};

} // namespace

const std::shared_ptr<const Store>& local_store()
{
    static const std::shared_ptr<const Store> instance = std::make_shared<LocalStore>();
    return instance;
}

} // namespace shardscope
