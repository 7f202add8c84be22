#include "core/plan/resolve/marks.hpp"

#include "core/model/path.hpp"
#include "core/plan/resolve/draft.hpp"

#include <algorithm>

namespace shardscope {
namespace {

PatternList list_of(const std::vector<Mark>& marks, bool only)
{
    std::vector<std::string> patterns;
    for (const Mark& mark : marks) {
        if ((mark.action == Mark::Action::Only) == only) {
            patterns.push_back(mark.pattern);
        }
    }
    return PatternList(std::move(patterns));
}

} // namespace

Marker::Marker(const std::vector<Mark>& marks) : only_(list_of(marks, true)), others_(list_of(marks, false))
{
    for (const Mark& mark : marks) {
        (mark.action == Mark::Action::Only ? only_patterns_ : other_patterns_).emplace_back(mark.pattern);
        if (mark.action == Mark::Action::Only) {
            others_before_only_ = others_before_only_.value_or(other_actions_.size());
        } else {
            other_actions_.push_back(mark.action);
        }
    }
}

bool Marker::decide(bool named_by_only, std::optional<std::size_t> last_other) const
{
    const bool only_decides = others_before_only_ && !named_by_only && last_other < others_before_only_;
    return only_decides || (last_other && other_actions_[*last_other] == Mark::Action::Skip);
}

bool Marker::is_marked(std::string_view path)
{
    return decide(only_.last_match(path).has_value(), others_.last_match(path));
}

bool Marker::is_marked(const Draft& draft)
{
    return decide(last_match(draft, only_, only_patterns_).has_value(), last_match(draft, others_, other_patterns_));
}

void Marker::remember_names(const std::vector<Draft>& drafts)
{
    names_.reserve(drafts.size());
    for (const Draft& draft : drafts) {
        const std::string& name = names_.emplace_back(draft.leaf.path);
        if (draft.verdict != Verdict::Unused) {
            used_names_.insert(name);
        }
    }
}

std::optional<std::string_view> Marker::saved_start(std::string_view path) const
{
    if (used_names_.contains(path)) {
        return path;
    }
    for (std::size_t end = path.size(); end-- > 0;) {
        const std::string_view start = path.substr(0, end + fold_length(path, end));
        if (start.size() > end) {
            const auto next = used_names_.lower_bound(start);
            if ((next != used_names_.end() && next->starts_with(start)) || used_names_.contains(path.substr(0, end))) {
                return start;
            }
        }
    }
    return std::nullopt;
}

std::optional<std::size_t> Marker::last_match(const Draft& draft, PatternList& list,
                                              const std::vector<Pattern>& patterns)
{
    if (names_.empty() || draft.named_by == nullptr || draft.origin->source != 0) {
        return draft.last_match(list);
    }
    std::vector<std::size_t> matches = list.all_matches(draft.leaf.path);
    const auto start = matches.empty() ? std::nullopt : saved_start(draft.leaf.path);
    std::erase_if(matches, [&](std::size_t i) { return start && patterns[i].matches(*start); });
    auto last = matches.empty() ? std::nullopt : std::optional(matches.back());
    for (const std::string& name : draft.other_names) {
        last = std::max(last, list.last_match(name));
    }
    return std::max({last, list.last_match(draft.saved->path), list.last_match(names_[draft.origin->leaf]),
                     draft.state_dict_path ? list.last_match(*draft.state_dict_path) : std::nullopt});
}

void Marker::require_all_matched(const Checkpoint& checkpoint) const
{
    only_.require_all_matched(checkpoint);
    others_.require_all_matched(checkpoint);
}

std::vector<bool> marked_leaves(const Checkpoint& checkpoint, const std::vector<Mark>& marks)
{
    Marker marker(marks);
    std::vector<bool> marked;
    marked.reserve(checkpoint.leaves.size());
    for (const Leaf& leaf : checkpoint.leaves) {
        marked.push_back(marker.is_marked(leaf.path));
    }
    marker.require_all_matched(checkpoint);
    return marked;
}

} // namespace shardscope
