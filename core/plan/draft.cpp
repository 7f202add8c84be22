#include "core/plan/draft.hpp"

namespace shardscope {

void Draft::make_placeholder()
{
    verdict = Verdict::Placeholder;
    leaf.kind = LeafKind::Placeholder;
    leaf.value = {};
    leaf.tied_to.reset();
    equal_copies.clear();
    problem.reset();
}

void Draft::leave_unused(std::string why)
{
    verdict = Verdict::Unused;
    reason = std::move(why);
    equal_copies.clear();
    problem.reset();
}

std::optional<std::size_t> Draft::last_match(PatternList& patterns) const
{
    return patterns.last_match(saved->path);
}

void Draft::conflict(std::string message, Problem::Kind kind)
{
    if (verdict == Verdict::Load) {
        verdict = Verdict::Conflict;
        problem = {kind, leaf.path, std::move(message)};
    }
}

} // namespace shardscope
