#include "core/model/address.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/remote/addresses.hpp"
#include "core/storage/remote/remote_store.hpp"
#include "core/storage/remote/url.hpp"
#include "tests/fuzz/target.hpp"

#include <stdexcept>

namespace shardscope::fuzz {
namespace {

void ensure(bool holds, const char* promise)
{
    if (!holds) {
        throw std::logic_error(promise);
    }
}

/// Nothing here makes a request. A store is kept for each host, so the hosts are fixed.
void take_address(std::string_view input)
{
    const std::string text(input);
    ensure(remote::percent_decoded(remote::percent_encoded(text)) == text, "escaping loses nothing");
    ensure(without_secrets(without_secrets(text)) == without_secrets(text), "no secret is left");
    remote::origin_of(remote::followed("https://host.invalid/a/b", text));
    for (const char* top : {"s3://bucket/", "gs://bucket/", "hf://owner/name@v1/"}) {
        remote::key_of(remote::locate_remote(top + text));
    }
}

/// Answers each listing with the same pages: they are parted by '|', and their keys by line ends.
class ScriptedService final : public remote::Service {
public:
    explicit ScriptedService(std::string_view script) : Service("s3://bucket"), pages_(split(script, '|')) {}

    [[nodiscard]] remote::Page list(const std::string& /*prefix*/, remote::Depth /*depth*/,
                                    const std::string& page) const override
    {
        const std::size_t number = parse_integer(page).value_or(0);
        remote::Page found{.next = number + 1 < pages_.size() ? std::to_string(number + 1) : ""};
        for (const std::string_view key : split(number < pages_.size() ? pages_[number] : "", '\n')) {
            if (key.ends_with('/')) {
                found.folders.emplace_back(key);
            } else {
                found.objects.push_back({std::string(key), key.size() % 3, "1"});
            }
        }
        return found;
    }

    [[nodiscard]] std::optional<remote::Object> head(const std::string& /*key*/) const override { return {}; }
    void read(const remote::Object& /*object*/, std::uint64_t /*offset_bytes*/,
              std::span<std::byte> /*out*/) const override
    {
    }

private:
    std::vector<std::string_view> pages_;
};

void take_listing(std::string_view script)
{
    const auto store = std::make_shared<remote::RemoteStore>(std::make_shared<ScriptedService>(script));
    const Location folder(store, "/run");
    for (const StoreEntry& entry : store->list(folder)) {
        ensure((folder / entry.name).normal().parent() == folder, "a name lies in its folder");
        ensure(examine(folder / entry.name).has_value(), "what is listed is there");
    }
    for (const StoreEntry& entry : store->list_all(folder).value_or(std::vector<StoreEntry>())) {
        ensure((folder / entry.name).normal().key().starts_with("/run/"), "a file lies under its folder");
    }
}

} // namespace

Targets remote_targets()
{
    const auto addresses = [](const std::filesystem::path& /*scratch*/) {
        return Target{{"a b+%C3%A9/../c", "https://me:word@host.invalid:1/a?Signature=b#c", "//host.invalid/%"},
                      take_address};
    };
    const auto listings = [](const std::filesystem::path& /*scratch*/) {
        return Target{{"run/a\nrun/b/|run/b\nrun/c/d", "run/..\nrun/../\nrun//\nother/a\nrun/a/../../b"}, take_listing};
    };
    return {{"addresses", addresses}, {"listings", listings}};
}

} // namespace shardscope::fuzz
