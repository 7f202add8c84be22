#pragma once

#include "core/storage/bucket/uploads.hpp"

namespace shardscope::remote {

/// A destination as it will be once its job has published, under an address of its own. Writers write here.
class StagedStore final : public Store {
public:
    /// A store that locate() finds. `bucket_store` is the one that the site lies in.
    static std::shared_ptr<const StagedStore> create(std::shared_ptr<const Store> bucket_store, const Site& site,
                                                     const std::string& job, const StagingTerms& terms);

    StagedStore(std::shared_ptr<const Store> bucket_store, const Site& site, const std::string& job,
                const StagingTerms& terms);
    ~StagedStore() override;

    [[nodiscard]] Uploads& uploads() const { return *uploads_; }

    /// Does all but the last step of writing the marker, and gives that.
    [[nodiscard]] Uploads::Commit prepare_marker() const;

    [[nodiscard]] std::string address() const override { return "staged://" + uploads_->job(); }
    [[nodiscard]] bool is_distant() const override { return true; }
    [[nodiscard]] std::optional<StoreEntry> examine(const Location& location) const override;
    [[nodiscard]] std::vector<StoreEntry> list(const Location& folder) const override;
    [[nodiscard]] std::optional<std::vector<StoreEntry>> list_all(const Location& folder) const override;
    [[nodiscard]] ByteSourcePtr open(const Location& file, const StoreEntry& entry) const override;
    [[nodiscard]] std::unique_ptr<ByteSink> create(const Location& file, std::uint64_t size_bytes) const override;
    void create_folder(const Location& /*folder*/) const override {}
    /// Waits for all files.
    void sync(const Location& /*file*/) const override { uploads_->flush(); }
    void evict(const Location& location) const override;

private:
    /// A marker that is to be read back must be an object, so it is written under another key and then copied.
    [[nodiscard]] std::string stored_key(const std::string& key) const;
    [[nodiscard]] std::optional<StoreEntry> marker_entry() const;

    std::shared_ptr<const Store> bucket_store_;
    std::shared_ptr<Uploads> uploads_;
    const Site& site_;
    bool reads_back_;
};

} // namespace shardscope::remote
