#include "core/plan/marks.hpp"

#include "core/model/pattern.hpp"

namespace shardscope {

std::vector<bool> marked_leaves(const Checkpoint& checkpoint, const std::vector<Mark>& marks)
{
    std::vector<std::string> only_patterns;
    std::vector<std::string> other_patterns;
    std::vector<Mark::Action> other_actions;
    std::optional<std::size_t> others_before_only;
    for (const Mark& mark : marks) {
        if (mark.action == Mark::Action::Only) {
            only_patterns.push_back(mark.pattern);
            others_before_only = others_before_only.value_or(other_patterns.size());
        } else {
            other_patterns.push_back(mark.pattern);
            other_actions.push_back(mark.action);
        }
    }
    PatternList only(std::move(only_patterns));
    PatternList others(std::move(other_patterns));

    std::vector<bool> marked;
    marked.reserve(checkpoint.leaves.size());
    for (const Leaf& leaf : checkpoint.leaves) {
        const bool left_out = others_before_only && !only.last_match(leaf.path);
        const auto last = others.last_match(leaf.path);
        const bool only_decides = left_out && (!last || *last < *others_before_only);
        marked.push_back(only_decides || (last && other_actions[*last] == Mark::Action::Skip));
    }
    only.require_all_matched(checkpoint);
    others.require_all_matched(checkpoint);
    return marked;
}

} // namespace shardscope
