#include "core/storage/bucket/staged_store.hpp"

#include "core/model/fail.hpp"
#include "core/storage/remote/distant_file.hpp"
#include "core/storage/remote/remote_store.hpp"
#include "core/storage/stores.hpp"

namespace shardscope::remote {

std::shared_ptr<const StagedStore> StagedStore::create(std::shared_ptr<const Store> bucket_store, const Site& site,
                                                       const std::string& job, const StagingTerms& terms)
{
    auto store = std::make_shared<const StagedStore>(std::move(bucket_store), site, job, terms);
    add_store(store);
    return store;
}

StagedStore::StagedStore(std::shared_ptr<const Store> bucket_store, const Site& site, const std::string& job,
                         const StagingTerms& terms)
    : bucket_store_(std::move(bucket_store)), uploads_(std::make_shared<Uploads>(site, job, terms.memory_bytes)),
      site_(uploads_->site()), reads_back_(terms.reads_back)
{
}

StagedStore::~StagedStore()
{
    uploads_->stop();
}

Uploads::Commit StagedStore::prepare_marker() const
{
    if (Uploads::Commit commit = uploads_->marker()) {
        return commit;
    }
    const Bucket& bucket = *site_.bucket;
    const std::string key = site_.marker_key();
    const auto written = reads_back_ ? bucket.head(stored_key(key)) : std::nullopt;
    if (!written) {
        fail(ErrorKind::Conflict, "{} was never written; nothing was published", bucket.name_of(key));
    }
    const Multipart upload = uploads_->begin(key);
    const std::vector<std::string> parts =
        written->size_bytes == 0 ? std::vector{bucket.put_part(upload, 0, {})} : bucket.copy_parts(upload, *written);
    return [&bucket, upload, parts](const Write& write) { return bucket.finish_upload(upload, write, parts); };
}

std::string StagedStore::stored_key(const std::string& key) const
{
    return reads_back_ && key == site_.marker_key() ? site_.scratch_of(uploads_->job()) + "marker" : key;
}

std::optional<StoreEntry> StagedStore::marker_entry() const
{
    const std::string key = site_.marker_key();
    const auto object = reads_back_ ? site_.bucket->head(stored_key(key)) : std::nullopt;
    if (!object) {
        return std::nullopt;
    }
    return StoreEntry{key.substr(key.rfind('/') + 1), StoreEntry::Kind::File, object->size_bytes, object->version,
                      address() + '/' + key};
}

std::optional<StoreEntry> StagedStore::examine(const Location& location) const
{
    return key_of(location) == site_.marker_key() ? marker_entry() : bucket_store_->look_for(location);
}

std::vector<StoreEntry> StagedStore::list(const Location& folder) const
{
    std::vector<StoreEntry> entries = bucket_store_->list(folder);
    const Location marker(nullptr, '/' + site_.marker_key());
    if (key_of(marker.parent()) == key_of(folder)) {
        std::erase_if(entries, [&](const StoreEntry& entry) { return entry.name == marker.name(); });
        if (auto entry = marker_entry()) {
            entries.push_back(*std::move(entry));
        }
    }
    return entries;
}

std::optional<std::vector<StoreEntry>> StagedStore::list_all(const Location& folder) const
{
    return bucket_store_->list_all(folder);
}

ByteSourcePtr StagedStore::open(const Location& file, const StoreEntry& entry) const
{
    return std::make_shared<DistantFile>(
        site_.bucket, Object{stored_key(key_of(file)), entry.size_bytes, entry.version}, as_message(file));
}

std::unique_ptr<ByteSink> StagedStore::create(const Location& file, std::uint64_t size_bytes) const
{
    return uploads_->create(stored_key(key_of(file)), size_bytes);
}

void StagedStore::evict(const Location& /*location*/) const
{
    forget_listings();
}

} // namespace shardscope::remote
