#include "tests/support/memory_store.hpp"

#include "core/model/fail.hpp"
#include "core/storage/stores.hpp"
#include "tests/support/files.hpp"

namespace shardscope::test {

std::shared_ptr<MemoryStore> MemoryStore::holding(const std::filesystem::path& folder, const std::string& top)
{
    static int stores = 0;
    auto store = std::make_shared<MemoryStore>();
    store->address_ = fmt::format("memory://{}", ++stores);
    store->add("/", StoreEntry::Kind::Folder, {});
    store->add(top, StoreEntry::Kind::Folder, {});
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
        store->add(top / entry.path().lexically_relative(folder),
                   entry.is_directory() ? StoreEntry::Kind::Folder : StoreEntry::Kind::File,
                   entry.is_directory() ? "" : read_file(entry.path()));
    }
    add_store(store);
    return store;
}

void MemoryStore::put(const std::string& key, std::string bytes)
{
    add(key, StoreEntry::Kind::File, std::move(bytes));
}

void MemoryStore::add(const std::string& key, StoreEntry::Kind kind, std::string bytes)
{
    StoreEntry entry{Location(key).name(), kind, bytes.size(), std::to_string(++writes_), address_ + key};
    items_[key] = {std::move(entry), std::move(bytes)};
}

std::optional<StoreEntry> MemoryStore::examine(const Location& location) const
{
    const auto found = items_.find(location.normal().key());
    return found == items_.end() ? std::nullopt : std::optional(found->second.entry);
}

std::vector<StoreEntry> MemoryStore::list(const Location& folder) const
{
    if (!examine(folder)) {
        fail(ErrorKind::NotFound, "{} is missing", folder);
    }
    const Location normal = folder.normal();
    std::vector<StoreEntry> entries;
    for (auto item = items_.upper_bound(normal.key()); item != items_.end() && item->first.starts_with(normal.key());
         ++item) {
        if ((normal / item->second.entry.name).key() == item->first) {
            entries.push_back(item->second.entry);
        }
    }
    return entries;
}

ByteSourcePtr MemoryStore::open(const Location& file, const StoreEntry& /*entry*/) const
{
    return owned_bytes(as_message(file), items_.at(file.normal().key()).bytes);
}

} // namespace shardscope::test
