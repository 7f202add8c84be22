#include "core/storage/bucket/bucket_store.hpp"

#include "core/model/fail.hpp"
#include "core/storage/bucket/staged_store.hpp"
#include "core/storage/remote/http.hpp"
#include "core/storage/remote/remote_store.hpp"
#include "core/storage/remote/waiting.hpp"
#include "core/storage/staging.hpp"
#include "core/storage/stores.hpp"

#include <algorithm>

namespace shardscope::remote {
namespace {

class BucketStaging final : public Staging {
public:
    BucketStaging(const std::shared_ptr<const Store>& bucket_store, const Site& site, const StagingTerms& terms)
        : site_(site), claim_(site), staged_(StagedStore::create(bucket_store, site, claim_.job(), terms))
    {
        forget_listings();
        for (const StoreEntry& entry :
             site.is_folder() ? bucket_store->list({bucket_store, '/' + site.key}) : std::vector<StoreEntry>()) {
            if (claim_.replaces().empty()) {
                fail(ErrorKind::Usage, "{} holds '{}', but no {}; remove what it holds, or choose another destination",
                     site.bucket->name_of(site.key), entry.name, site.marker);
            }
            if (entry.name != site.marker) {
                replaced_.push_back({site.prefix() + entry.name});
            }
        }
    }

    BucketStaging(const BucketStaging&) = delete;
    BucketStaging& operator=(const BucketStaging&) = delete;

    ~BucketStaging() override
    {
        staged_->uploads().stop();
        forget_listings();
    }

    [[nodiscard]] std::string id() const override { return claim_.job(); }
    [[nodiscard]] Location path() const override { return {staged_, '/' + site_.key}; }

    void seal() override
    {
        staged_->uploads().flush();
        forget_listings();
    }

    void publish(bool replace) override
    {
        const Write write{site_.marker_key(), claim_.job(), replace ? claim_.replaces() : ""};
        const Uploads::Commit commit = staged_->prepare_marker();
        claim_.confirm();
        claim_.set_outcome(Claim::Outcome::Unknown);
        bool is_published = false;
        try {
            is_published = site_.bucket->written(write, commit(write)).has_value();
        } catch (const Error&) {
            // That its parts were taken away is better said so.
            claim_.confirm();
            throw;
        }
        claim_.set_outcome(is_published ? Claim::Outcome::Published : Claim::Outcome::Unpublished);
        if (!is_published) {
            claim_.confirm();
            fail(ErrorKind::Usage, "{} {} while the job ran, and was left alone", site_.bucket->name_of(site_.key),
                 write.replaces.empty() ? "appeared" : "was changed");
        }
        try {
            in_parallel(replaced_.size(), [&](std::size_t i) {
                claim_.require_held();
                site_.bucket->remove(replaced_[i].key);
            });
        } catch (const Error& error) {
            fail(error.kind(), "{} is whole and published, but files of the one before are still there: {}",
                 site_.bucket->name_of(site_.key), error);
        }
    }

    std::optional<Location> keep() override { return std::nullopt; }

private:
    Site site_;
    Claim claim_;
    std::shared_ptr<const StagedStore> staged_;
    /// The files of the checkpoint that was there when the job began, but for its marker.
    std::vector<Object> replaced_;
};

class BucketStore final : public RemoteStore, public std::enable_shared_from_this<BucketStore> {
public:
    explicit BucketStore(std::shared_ptr<const Bucket> bucket) : RemoteStore(bucket), bucket_(std::move(bucket)) {}

    [[nodiscard]] bool is_unpublished(const Location& folder) const override
    {
        const std::string prefix = prefix_of(folder);
        const auto claim =
            whole_folder(prefix)->is_claimed ? bucket_->get(prefix + std::string(staging_suffix)) : std::nullopt;
        const auto record = claim ? ClaimRecord::parse(claim->second) : std::nullopt;
        // The listing decides, since that is what a reader goes on with. Its job may have ended since.
        return whole_folder(prefix)->is_claimed && (!claim || (record && !examine(folder / record->marker)));
    }

    void check_publishing(const Location& destination, bool /*is_folder*/) const override
    {
        if (key_of(destination).empty()) {
            fail(ErrorKind::Usage, "{} is a whole bucket; name a folder in it", destination);
        }
    }

    [[nodiscard]] std::unique_ptr<Staging> stage(const Location& destination, const StagingTerms& terms) const override
    {
        check_publishing(destination, !terms.marker.empty());
        require_no_file_above(key_of(destination));
        return std::make_unique<BucketStaging>(shared_from_this(), Site{bucket_, key_of(destination), terms.marker},
                                               terms);
    }

    [[nodiscard]] std::optional<Location> find_staged(const Location& destination, const std::string& id,
                                                      const StagingTerms& terms) const override
    {
        const Site site{bucket_, key_of(destination), terms.marker};
        if (bucket_->head(site.claim_key()).value_or(Object()).job != id) {
            return std::nullopt;
        }
        return Location(StagedStore::create(shared_from_this(), site, id, terms), '/' + site.key);
    }

    void create_folder(const Location& /*folder*/) const override {}

    void remove(const Location& location) const override
    {
        check_publishing(location, true);
        forget_listings();
        if (bucket_->head(key_of(location))) {
            bucket_->remove(key_of(location));
        } else {
            const std::vector<Object> objects = bucket_->list_whole(prefix_of(location), Depth::All).objects;
            in_parallel(objects.size(), [&](std::size_t i) { bucket_->remove(objects[i].key); });
        }
        forget_listings();
    }

private:
    /// A bucket would take such keys, but the file hides them from readers, and from MinIO's listings too.
    void require_no_file_above(const std::string& key) const
    {
        for (std::size_t slash = key.find('/'); slash != std::string::npos; slash = key.find('/', slash + 1)) {
            const std::string above = key.substr(0, slash);
            try {
                if (bucket_->head(above).value_or(Object()).size_bytes > 0) {
                    fail(ErrorKind::Usage, "cannot write {}: {} is a file; choose another destination",
                         bucket_->name_of(key), bucket_->name_of(above));
                }
            } catch (const Forbidden&) {
                continue; // Rights often start at a prefix further down.
            }
        }
    }

    std::shared_ptr<const Bucket> bucket_;
};

} // namespace

std::shared_ptr<const Store> bucket_store(std::shared_ptr<const Bucket> bucket)
{
    return std::make_shared<BucketStore>(std::move(bucket));
}

} // namespace shardscope::remote
