#include "core/model/fail.hpp"
#include "core/storage/remote/addresses.hpp"
#include "core/storage/remote/remote_store.hpp"
#include "core/storage/remote/url.hpp"
#include "core/storage/services/hub_repository.hpp"

#include <re2/re2.h>

#include <array>

namespace shardscope::remote {
namespace {

std::shared_ptr<const Store> hub_store(const HubRepository& repository);

/// A branch or a tag, which is a link to the store of a commit.
class HubBranch final : public Store {
public:
    explicit HubBranch(HubRepository repository) : repository_(std::move(repository)) {}

    [[nodiscard]] std::string address() const override { return repository_.address(); }
    [[nodiscard]] bool is_distant() const override { return true; }

    [[nodiscard]] std::optional<StoreEntry> examine(const Location& location) const override
    {
        return commit()->examine(location);
    }
    [[nodiscard]] std::vector<StoreEntry> list(const Location& folder) const override { return commit()->list(folder); }
    [[nodiscard]] ByteSourcePtr open(const Location& file, const StoreEntry& entry) const override
    {
        return commit()->open(file, entry);
    }
    [[nodiscard]] Location resolve(const Location& location) const override
    {
        return {commit(), location.normal().key()};
    }

private:
    [[nodiscard]] std::shared_ptr<const Store> commit() const
    {
        const std::scoped_lock lock(mutex_);
        if (const std::uint64_t epoch = listing_epoch(); !commit_ || epoch_ != epoch) {
            commit_ = hub_store(repository_.pinned());
            epoch_ = epoch;
        }
        return commit_;
    }

    HubRepository repository_;
    mutable std::mutex mutex_;
    mutable std::uint64_t epoch_ = 0;
    mutable std::shared_ptr<const Store> commit_;
};

std::shared_ptr<const Store> hub_store(const HubRepository& repository)
{
    return store_for(repository.address(), std::array{"HF_ENDPOINT"}, [&]() -> std::shared_ptr<const Store> {
        if (repository.is_pinned()) {
            return std::make_shared<RemoteStore>(repository.service());
        }
        return std::make_shared<HubBranch>(repository);
    });
}

} // namespace

Location locate_on_hub(std::string_view rest)
{
    // As for Hugging Face's own library, a slash in a revision is %2F but for the Hub's own refs.
    static const RE2 form(
        R"((?s)(?:models/|(datasets/|spaces/))?(\w[\w.-]*/\w[\w.-]*)(?:@(refs/pr/\d+|refs/convert/\w+|[^/]+))?(/.*)?)",
        RE2::Latin1);
    HubRepository repository;
    std::string key;
    if (!RE2::FullMatch(std::string(rest), form, &repository.kind, &repository.id, &repository.revision, &key)) {
        fail(ErrorKind::Usage, "the address names no repository; write it as hf://OWNER/NAME[@REVISION][/PATH]");
    }
    repository.revision = percent_decoded(repository.revision);
    return {hub_store(repository), key.empty() ? "/" : key};
}

} // namespace shardscope::remote
