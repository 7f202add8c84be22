#include "core/cli/output/like_messages.hpp"

#include "core/model/pattern.hpp"
#include "core/model/say.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/repeats.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

namespace shardscope::cli {
namespace {

constexpr std::size_t most_folds_named = 3;

/// For these, the cause and the file say it all: the words add only where in the file each leaf lies.
constexpr std::array causes_of_a_file{Cause::Missing, Cause::Truncated, Cause::Checksum};

using LikenessParts = std::vector<std::tuple<Message::Part::Kind, std::string, std::string>>;
using Likeness = std::tuple<Notice::Level, Cause, std::string, bool, LikenessParts>;

/// An option's value without the pattern that names `leaf`: "=float32" of "w$=float32".
std::string value_apart_from(const std::string& value, const std::string& leaf)
{
    for (const bool whole_only : {true, false}) {
        if (const std::string pattern = Pattern::literal(leaf, whole_only); value.starts_with(pattern)) {
            return value.substr(pattern.size());
        }
    }
    return value;
}

Likeness likeness_of(const Notice& notice)
{
    const Message::Facts& facts = notice.message.facts();
    LikenessParts parts;
    if (!facts.leaf || facts.file.empty() || std::ranges::count(causes_of_a_file, facts.cause) == 0) {
        for (const Message::Part& part : notice.message.parts()) {
            if (facts.leaf && part.kind == Message::Part::Kind::Leaf) {
                parts.emplace_back(part.kind, "", "");
            } else if (facts.leaf && !part.value.empty()) {
                parts.emplace_back(part.kind, part.name, value_apart_from(part.value, *facts.leaf));
            } else {
                parts.emplace_back(part.kind, part.text, "");
            }
        }
    }
    return {notice.level, facts.cause, facts.file, facts.leaf.has_value(), std::move(parts)};
}

Message with_the_others(std::span<const Notice> notices, std::span<const std::size_t> group)
{
    const Message& first = notices[group.front()].message;
    std::vector<PathItem> items;
    std::set<std::string_view> named;
    for (const std::size_t position : group) {
        if (const auto& leaf = notices[position].message.facts().leaf; leaf && named.insert(*leaf).second) {
            items.push_back({.path = *leaf});
        }
    }
    if (items.size() < 2) {
        return say("{} ({}; --all lists them)", first, count_of(group.size(), "time"));
    }
    const std::vector<PathFold> folds = fold_paths(std::span(items).subspan(1), {});
    std::vector<Message> shown;
    std::size_t unnamed = items.size() - 1;
    for (const PathFold& fold : std::span(folds).first(std::min(folds.size(), most_folds_named))) {
        shown.emplace_back("'" + printable(fold.path) + "'");
        unnamed -= fold.items.size();
    }
    return say("{} (likewise {}: {}; --all lists them)", first, count_of(items.size() - 1, "more leaf", "more leaves"),
               listed(shown, shown.size() + unnamed));
}

} // namespace

std::vector<LikeNotices> group_notices(std::span<const Notice> notices, const Folding& folding)
{
    std::map<Likeness, std::vector<std::size_t>> groups;
    std::vector<const std::vector<std::size_t>*> group_of(notices.size());
    for (std::size_t i = 0; i < notices.size(); ++i) {
        std::vector<std::size_t>& group = groups[likeness_of(notices[i])];
        group.push_back(i);
        group_of[i] = &group;
    }
    std::vector<LikeNotices> grouped;
    for (std::size_t i = 0; i < notices.size(); ++i) {
        const std::vector<std::size_t>& group = *group_of[i];
        if (folding.all || group.size() < Repeats::least_members) {
            grouped.push_back({notices[i]});
        } else if (group.front() == i) {
            grouped.push_back({{notices[i].level, with_the_others(notices, group)}, group.size()});
        }
    }
    return grouped;
}

} // namespace shardscope::cli
