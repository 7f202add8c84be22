#include "core/plan/resolve/marks.hpp"

#include "core/plan/resolve/draft.hpp"

namespace shardscope {
namespace {

PatternList list_of(std::vector<Mark> marks, bool only)
{
    std::erase_if(marks, [&](const Mark& mark) { return (mark.action == Mark::Action::Only) != only; });
    return PatternList(patterns_of(marks));
}

} // namespace

Marker::Marker(const std::vector<Mark>& marks) : only_(list_of(marks, true)), others_(list_of(marks, false))
{
    for (const Mark& mark : marks) {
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
    return decide(draft.last_match(only_).has_value(), draft.last_match(others_));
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
