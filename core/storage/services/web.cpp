#include "core/model/fail.hpp"
#include "core/storage/remote/addresses.hpp"
#include "core/storage/remote/remote_store.hpp"
#include "core/storage/remote/url.hpp"
#include "core/storage/remote/waiting.hpp"
#include "core/storage/services/web_site.hpp"

#include <re2/re2.h>

namespace shardscope::remote {
namespace {

/// A web server has no listing to rely on, so it is asked about each name.
class WebStore final : public RemoteStore {
public:
    explicit WebStore(const std::shared_ptr<WebSite>& site) : RemoteStore(site), site_(site) {}

    [[nodiscard]] WebSite& site() const { return *site_; }

    [[nodiscard]] std::string address_of(const std::string& key) const override
    {
        std::string text = address();
        for (const char c : key) {
            text += c == '%' || c == '?' || c == '#' ? percent_encoded({&c, 1}) : std::string(1, c);
        }
        return text;
    }

    [[nodiscard]] std::optional<StoreEntry> examine(const Location& location) const override
    {
        return location.is_top() ? folder_entry("") : examine_alone(key_of(location));
    }

    [[nodiscard]] std::vector<StoreEntry> list(const Location& folder) const override
    {
        return entries_under(prefix_of(folder));
    }

    [[nodiscard]] std::optional<std::vector<StoreEntry>> list_all(const Location& /*folder*/) const override
    {
        return std::nullopt;
    }

private:
    [[nodiscard]] bool is_folder_key(const std::string& key) const override
    {
        return site_->may_be_folder(key) && !entries_under(key + '/').empty();
    }

    [[nodiscard]] std::vector<StoreEntry> entries_under(const std::string& prefix) const
    {
        std::vector<StoreEntry> entries;
        const auto listed = whole_folder(prefix);
        for (const auto& [name, entry] : listed->entries) {
            entries.push_back(entry);
        }
        in_parallel(entries.size(), [&](std::size_t i) {
            if (entries[i].kind == StoreEntry::Kind::File) {
                entries[i] = look_for({nullptr, '/' + prefix + entries[i].name}).value_or(StoreEntry());
            }
        });
        std::erase_if(entries, [](const StoreEntry& entry) { return entry.name.empty(); });
        return entries;
    }

    std::shared_ptr<WebSite> site_;
};

} // namespace

Location locate_on_web(std::string_view scheme, std::string_view rest)
{
    // What a browser shows of a repository is a page, not its files.
    static const RE2 hub_page(
        R"(huggingface\.co/((?:datasets/|spaces/)?[\w.-]+/[\w.-]+)(?:/(?:tree|blob)/([^/?#]+)(/[^?#]*)?)?/?)");
    static const RE2 form(R"((?s)(?:([^/?#]*)@)?([\w.:\[\]-]+)(/[^?#]*)?(\?[^#]*)?(?:#.*)?)", RE2::Latin1);
    const std::string text(rest);
    std::string user;
    std::string host;
    std::string path;
    std::string query;
    if (std::string repository, revision; RE2::FullMatch(text, hub_page, &repository, &revision, &path)) {
        return locate_on_hub(repository + (revision.empty() ? "" : '@' + revision) + percent_decoded(path));
    }
    if (!RE2::FullMatch(text, form, &user, &host, &path, &query)) {
        fail(ErrorKind::Usage, "the address names no server; write it as {}://HOST/PATH", scheme);
    }
    const std::string address = fmt::format("{}://{}", scheme, host);
    const auto store =
        store_for(address, {}, [&] { return std::make_shared<WebStore>(std::make_shared<WebSite>(address)); });
    const Location location(store, path.empty() ? "/" : percent_decoded(path));
    // A signature covers the path as it was spelt.
    const std::string signed_target = query.empty() ? "" : percent_encoded(path, "%/!$&'()*+,;=:@") + query;
    dynamic_cast<const WebStore&>(*store).site().note_named(key_of(location), signed_target, percent_decoded(user));
    return location;
}

} // namespace shardscope::remote
