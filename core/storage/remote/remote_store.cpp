#include "core/storage/remote/remote_store.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/remote/distant_file.hpp"
#include "core/storage/remote/http.hpp"
#include "core/storage/staging.hpp"
#include "core/storage/stores.hpp"

#include <algorithm>
#include <atomic>

namespace shardscope {
namespace {

std::atomic<std::uint64_t>& epoch_counter()
{
    static std::atomic<std::uint64_t> epoch = 0;
    return epoch;
}

/// A key can be any text, but a file's name cannot.
bool is_shown_name(std::string_view name)
{
    return !name.empty() && name != "." && name != ".." && name.find('\0') == std::string_view::npos &&
           name.find(staging_suffix) == std::string_view::npos;
}

} // namespace

void forget_listings()
{
    ++epoch_counter();
}

namespace remote {

std::uint64_t listing_epoch()
{
    return epoch_counter();
}

std::string key_of(const Location& location)
{
    const std::string key = location.normal().key();
    return key.substr(std::min(key.find_first_not_of('/'), key.size()));
}

std::string prefix_of(const Location& folder)
{
    const std::string key = key_of(folder);
    return key.empty() ? key : key + '/';
}

std::optional<StoreEntry> RemoteStore::examine(const Location& location) const
{
    const std::string key = key_of(location);
    if (key.empty()) {
        return folder_entry(key);
    }
    const std::size_t name_start = key.rfind('/') + 1;
    const std::string prefix = key.substr(0, name_start);
    const auto parent = folder_at(prefix, false);
    const auto found = parent->entries.find(key.substr(name_start));
    // An empty object may stand for a folder that a later page shows.
    if (found != parent->entries.end() &&
        (parent->is_whole || found->second.kind == StoreEntry::Kind::Folder || found->second.size_bytes > 0)) {
        return found->second;
    }
    if (parent->is_whole) {
        return std::nullopt;
    }
    auto entry = examine_alone(key);
    if (entry && parent->exists && is_worth_listing(prefix, key)) {
        std::ignore = whole_folder(prefix);
    }
    return entry;
}

bool RemoteStore::is_worth_listing(const std::string& prefix, const std::string& found_key) const
{
    constexpr std::size_t enough_names = 4;
    std::unique_lock<std::mutex> lock;
    std::set<std::string>& found = known(lock)->found_alone[prefix];
    return found.insert(found_key).second && found.size() == enough_names;
}

std::optional<StoreEntry> RemoteStore::look_for(const Location& location) const
{
    try {
        return examine(location);
    } catch (const Forbidden&) {
        return std::nullopt;
    }
}

std::vector<StoreEntry> RemoteStore::list(const Location& folder) const
{
    const auto listed = whole_folder(prefix_of(folder));
    if (!listed->exists && !folder.is_top()) {
        fail(ErrorKind::NotFound, "{} does not exist; check the address", folder);
    }
    std::vector<StoreEntry> entries;
    entries.reserve(listed->entries.size());
    for (const auto& [name, entry] : listed->entries) {
        entries.push_back(entry);
    }
    return entries;
}

std::optional<std::vector<StoreEntry>> RemoteStore::list_all(const Location& folder) const
{
    const std::string prefix = prefix_of(folder);
    std::vector<StoreEntry> files;
    for (const Object& object : service_->list_whole(prefix, Depth::All).objects) {
        if (object.key.starts_with(prefix) &&
            std::ranges::all_of(split(std::string_view(object.key).substr(prefix.size()), '/'), is_shown_name)) {
            files.push_back(entry_of(object, prefix.size()));
        }
    }
    return files;
}

ByteSourcePtr RemoteStore::open(const Location& file, const StoreEntry& entry) const
{
    return std::make_shared<DistantFile>(service_, Object{key_of(file), entry.size_bytes, entry.version},
                                         as_message(file));
}

std::shared_ptr<const RemoteStore::Folder> RemoteStore::whole_folder(const std::string& prefix) const
{
    return folder_at(prefix, true);
}

std::shared_ptr<RemoteStore::Known> RemoteStore::known(std::unique_lock<std::mutex>& lock) const
{
    lock = std::unique_lock(mutex_);
    if (const std::uint64_t epoch = listing_epoch(); !known_ || known_->epoch != epoch) {
        known_ = std::make_shared<Known>(Known{epoch});
    }
    return known_;
}

std::shared_ptr<const RemoteStore::Folder> RemoteStore::folder_at(const std::string& prefix, bool wants_whole) const
{
    std::unique_lock<std::mutex> lock;
    const auto then = known(lock);
    if (const auto found = then->folders.find(prefix);
        found != then->folders.end() && (found->second->is_whole || !wants_whole)) {
        return found->second;
    }
    // Readers look for many files in folders that are not there, which the listing above shows.
    const std::size_t name_start = prefix.size() < 2 ? 0 : prefix.rfind('/', prefix.size() - 2) + 1;
    if (const auto above = then->folders.find(prefix.substr(0, name_start));
        !wants_whole && !prefix.empty() && above != then->folders.end() && above->second->is_whole) {
        const auto own = above->second->entries.find(prefix.substr(name_start, prefix.size() - name_start - 1));
        if (own == above->second->entries.end() || own->second.kind != StoreEntry::Kind::Folder) {
            return std::make_shared<const Folder>();
        }
    }
    lock.unlock();
    Folder folder{.is_whole = false};
    try {
        const Page first = service_->list(prefix, Depth::OneLevel, "");
        folder = folder_from(prefix, wants_whole ? service_->list_whole(prefix, Depth::OneLevel, first) : first);
    } catch (const Forbidden&) {
        if (wants_whole) {
            throw;
        }
    }
    lock.lock();
    // Another thread may have listed it meanwhile, and all must see the same versions.
    std::shared_ptr<const Folder>& kept = then->folders[prefix];
    if (!kept || (!kept->is_whole && folder.is_whole)) {
        kept = std::make_shared<const Folder>(std::move(folder));
    }
    return kept;
}

RemoteStore::Folder RemoteStore::folder_from(const std::string& prefix, const Page& page) const
{
    Folder folder{.is_whole = page.next.empty(),
                  .exists = !page.objects.empty() || !page.folders.empty() || !page.next.empty()};
    for (const Object& object : page.objects) {
        const std::string name = object.key.starts_with(prefix) ? object.key.substr(prefix.size()) : "";
        folder.is_claimed = folder.is_claimed || name == staging_suffix;
        if (is_shown_name(name) && name.find('/') == std::string::npos) {
            folder.entries[name] = entry_of(object, prefix.size());
        }
    }
    for (const std::string& inner : page.folders) {
        const StoreEntry entry = folder_entry(inner.substr(0, inner.size() - 1));
        // Some tools put an empty object in a folder's place.
        if (inner == prefix + entry.name + '/' && is_shown_name(entry.name) &&
            folder.entries[entry.name].size_bytes == 0) {
            folder.entries[entry.name] = entry;
        }
    }
    return folder;
}

std::optional<StoreEntry> RemoteStore::examine_alone(const std::string& key) const
{
    std::unique_lock<std::mutex> lock;
    const auto then = known(lock);
    if (!then->keys.contains(key)) {
        lock.unlock();
        Answer answer;
        try {
            answer.entry = ask_about(key);
        } catch (const Forbidden&) {
            answer.refusal = std::current_exception();
        }
        lock.lock();
        then->keys.emplace(key, std::move(answer));
    }
    const Answer& answer = then->keys.at(key);
    if (answer.refusal) {
        std::rethrow_exception(answer.refusal);
    }
    return answer.entry;
}

std::optional<StoreEntry> RemoteStore::ask_about(const std::string& key) const
{
    std::optional<Object> object;
    try {
        object = service_->head(key);
    } catch (const Forbidden&) {
        // A right to everything under a prefix is none to the prefix itself.
        if (!is_folder_key(key)) {
            throw;
        }
    }
    if ((!object || object->size_bytes == 0) && is_folder_key(key)) {
        return folder_entry(key);
    }
    return object ? std::optional(entry_of(*object, key.rfind('/') + 1)) : std::nullopt;
}

bool RemoteStore::is_folder_key(const std::string& key) const
{
    return folder_at(key + '/', false)->exists;
}

StoreEntry RemoteStore::entry_of(const Object& object, std::size_t prefix_size) const
{
    return {object.key.substr(prefix_size), StoreEntry::Kind::File, object.size_bytes, object.version,
            service_->address() + '/' + object.key};
}

StoreEntry RemoteStore::folder_entry(const std::string& key) const
{
    return {key.substr(key.rfind('/') + 1), StoreEntry::Kind::Folder, 0, "", service_->address() + '/' + key};
}

} // namespace remote
} // namespace shardscope
