#include "core/storage/remote/service.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <set>

namespace shardscope::remote {

Page Service::list_whole(const std::string& prefix, Depth depth, Page first) const
{
    constexpr std::size_t most_names = 2'000'000;
    std::set<std::string> seen;
    while (!first.next.empty()) {
        if (!seen.insert(first.next).second) {
            fail(Cause::Unavailable, "cannot list {}: its server gives the same page again", name_of(prefix));
        }
        if (first.objects.size() + first.folders.size() + seen.size() > most_names) {
            fail(ErrorKind::Unsupported, "{} passes the limit of {}; name the checkpoint's own folder", name_of(prefix),
                 count_of(most_names, "file"));
        }
        Page more = list(prefix, depth, first.next);
        std::ranges::move(more.objects, std::back_inserter(first.objects));
        std::ranges::move(more.folders, std::back_inserter(first.folders));
        first.next = std::move(more.next);
    }
    return first;
}

std::optional<std::string> Bucket::written(const Write& write, std::optional<std::string> answer) const
{
    if (answer) {
        return answer;
    }
    const auto now = head(write.key);
    return now && now->job == write.job ? std::optional(now->version) : std::nullopt;
}

std::optional<std::pair<Object, std::string>> Bucket::get(const std::string& key) const
{
    constexpr std::uint64_t most_bytes = std::uint64_t{64} << 10U;
    constexpr int most_changes = 8;
    for (int changes = 0;; ++changes) {
        auto object = head(key);
        if (!object) {
            return std::nullopt;
        }
        try {
            std::string content(std::min(object->size_bytes, most_bytes), '\0');
            read(*object, 0, std::as_writable_bytes(std::span(content)));
            return std::pair(*std::move(object), std::move(content));
        } catch (const Error& error) {
            if (error.message().facts().cause != Cause::Changed || changes == most_changes) {
                throw;
            }
        }
    }
}

} // namespace shardscope::remote
