#include "core/storage/archive/archive_store.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/tar.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/files.hpp"
#include "core/storage/local/local_store.hpp"
#include "core/storage/local_copy.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

namespace shardscope {
namespace {

/// A member under its own name. It is opened when first read, and shared by all its readers, so that its checksum is
/// completed and its compressed bytes are inflated only once.
class ArchiveMember final : public ByteSource {
public:
    ArchiveMember(std::string name, std::uint64_t size_bytes, bool is_compressed, std::function<ByteSourcePtr()> open)
        : name_(std::move(name)), size_bytes_(size_bytes), is_compressed_(is_compressed), open_(std::move(open))
    {
    }

    [[nodiscard]] Message name() const override { return file_name(name_); }
    [[nodiscard]] std::uint64_t size_bytes() const override { return size_bytes_; }
    void check_whole() const override { opened(size_bytes_)->check_whole(); }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        require_range(offset_bytes, out.size());
        opened(offset_bytes + out.size())->read_at(offset_bytes, out);
    }

    void forecast(std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const override
    {
        if (!is_compressed_) {
            opened(0)->forecast(offset_bytes, size_bytes, out);
        }
    }

private:
    ByteSourcePtr opened(std::uint64_t end_bytes) const
    {
        constexpr std::uint64_t cheap_head_bytes = std::uint64_t{16} << 10U;
        const std::scoped_lock lock(mutex_);
        if (!bytes_) {
            bytes_ = open_();
        }
        if (is_compressed_ && !inflated_ && end_bytes > cheap_head_bytes) {
            inflated_ = std::make_unique<LocalCopy>(*bytes_);
            bytes_ = open_input(inflated_->path());
        }
        return bytes_;
    }

    std::string name_;
    std::uint64_t size_bytes_;
    bool is_compressed_;
    std::function<ByteSourcePtr()> open_;
    mutable std::mutex mutex_;
    mutable std::unique_ptr<LocalCopy> inflated_;
    mutable ByteSourcePtr bytes_;
};

class ArchiveStore final : public Store {
public:
    ArchiveStore(Location archive, StoreEntry entry) : archive_(std::move(archive)), entry_(std::move(entry))
    {
        const ByteSourcePtr file = open_input(archive_, entry_);
        folders_["/"];
        if (!ZipArchive::has_signature(file->read_string(0, std::min<std::uint64_t>(4, file->size_bytes())))) {
            for (const auto& [name, bytes] : read_tar(file)) {
                add(name, bytes->size_bytes(), false, [range = bytes] { return range; });
            }
            return;
        }
        const auto zip = std::make_shared<const ZipArchive>(file);
        for (const ZipArchive::Member& member : zip->members()) {
            add(member.name, member.size_bytes, member.is_compressed(), [zip, &member] { return zip->open(member); });
        }
    }

    [[nodiscard]] const Location& archive() const { return archive_; }
    [[nodiscard]] std::string address() const override { return archive_.text(); }
    [[nodiscard]] bool is_distant() const override { return archive_.store().is_distant(); }

    [[nodiscard]] std::optional<StoreEntry> examine(const Location& location) const override
    {
        const std::string key = location.normal().key();
        const auto file = files_.find(key);
        if (file == files_.end() && !folders_.contains(key)) {
            return std::nullopt;
        }
        return StoreEntry{location.name(), file == files_.end() ? StoreEntry::Kind::Folder : StoreEntry::Kind::File,
                          file == files_.end() ? 0 : file->second->size_bytes(), entry_.version, entry_.identity + key};
    }

    [[nodiscard]] std::vector<StoreEntry> list(const Location& folder) const override
    {
        const auto found = folders_.find(folder.normal().key());
        if (found == folders_.end()) {
            fail(ErrorKind::NotFound, "{} is not a folder of the archive", folder);
        }
        std::vector<StoreEntry> entries;
        entries.reserve(found->second.size());
        for (const std::string& name : found->second) {
            entries.push_back(examine(folder / name).value());
        }
        return entries;
    }

    [[nodiscard]] ByteSourcePtr open(const Location& file, const StoreEntry& /*entry*/) const override
    {
        return files_.at(file.normal().key());
    }

private:
    void add(const std::string& name, std::uint64_t size_bytes, bool is_compressed, std::function<ByteSourcePtr()> open)
    {
        constexpr std::size_t max_name_bytes = 4096;
        constexpr std::ptrdiff_t max_depth = 64;
        if (name.size() > max_name_bytes || std::ranges::count(name, '/') > max_depth ||
            files_.size() + folders_.size() > max_archive_members) {
            fail(ErrorKind::Unsupported, "{} passes the limit of {}, or of {} bytes or {} folders in a name", archive_,
                 count_of(max_archive_members, "member"), max_name_bytes, max_depth);
        }
        // No name leads out of the archive, since ".." of the top is the top.
        const Location member = Location(local_store(), '/' + name).normal();
        // macOS adds a folder of resource forks that are named like the real files.
        if (name.ends_with('/') || member.is_top() || name.starts_with("__MACOSX/")) {
            return;
        }
        files_[member.key()] =
            std::make_shared<ArchiveMember>(address() + member.key(), size_bytes, is_compressed, std::move(open));
        for (Location at = member; !at.is_top(); at = at.parent()) {
            folders_[at.parent().key()].insert(at.name());
        }
    }

    Location archive_;
    StoreEntry entry_;
    std::map<std::string, ByteSourcePtr> files_;
    std::map<std::string, std::set<std::string>> folders_;
};

/// A checkpoint's location is turned back into a Location many times, and its archive is indexed only once.
struct OpenArchives {
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<const Store>> by_version;
    /// Of the distant ones that have ever been open.
    std::set<std::string> addresses;
};

OpenArchives& open_archives()
{
    static OpenArchives instance;
    return instance;
}

bool starts_as_archive(const Location& file)
{
    constexpr std::uint64_t head_bytes = 512;
    const ByteSourcePtr bytes = open_input(file);
    return is_archive(bytes->read_string(0, std::min(head_bytes, bytes->size_bytes())));
}

bool may_be_archive(const Location& file)
{
    constexpr auto extensions = std::to_array<std::string_view>({".tar", ".zip", ".nemo"});
    const std::scoped_lock lock(open_archives().mutex);
    return std::ranges::count(extensions, file.extension()) > 0 || open_archives().addresses.contains(file.text());
}

} // namespace

bool is_archive(std::string_view head)
{
    return ZipArchive::has_signature(head) || has_tar_signature(head);
}

Location top_of_archive(const Location& file)
{
    auto& [mutex, open_stores, addresses] = open_archives();
    const auto entry = examine(file);
    open_input(file, entry);
    const std::string key = fmt::format("{} {} {} {}", entry->identity, entry->version, entry->size_bytes, file);
    const std::scoped_lock lock(mutex);
    std::erase_if(open_stores, [](const auto& known) { return known.second.expired(); });
    std::shared_ptr<const Store> store = open_stores[key].lock();
    if (!store) {
        open_stores[key] = store = std::make_shared<ArchiveStore>(file, *entry);
    }
    if (store->is_distant()) {
        addresses.insert(file.text());
    }
    return {std::move(store), "/"};
}

std::optional<Location> locate_in_archive(const std::string& path)
{
    for (std::size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
        const Location file(local_store(), path.substr(0, slash));
        if (is_file(file)) {
            return starts_as_archive(file) ? std::optional(top_of_archive(file) / path.substr(slash)) : std::nullopt;
        }
    }
    return std::nullopt;
}

std::optional<Location> locate_in_distant_archive(const Location& location)
{
    for (Location file = location.parent(); !file.is_top(); file = file.parent()) {
        if (may_be_archive(file) && is_file(file) && starts_as_archive(file)) {
            return top_of_archive(file) / location.key().substr(file.key().size());
        }
    }
    return std::nullopt;
}

std::optional<Location> archive_around(const Location& location)
{
    const auto* const store = dynamic_cast<const ArchiveStore*>(&location.store());
    return store != nullptr ? std::optional(store->archive()) : std::nullopt;
}

} // namespace shardscope
