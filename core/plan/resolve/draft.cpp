#include "core/plan/resolve/draft.hpp"

#include <algorithm>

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
    auto last = patterns.last_match(leaf.path);
    if (saved != nullptr && saved->path != leaf.path) {
        last = std::max(last, patterns.last_match(saved->path));
    }
    for (const std::string& name : other_names) {
        last = std::max(last, patterns.last_match(name));
    }
    return last;
}

DerivationPtr Draft::derived() const
{
    return derivation ? derivation : derive({.shape = saved->type->shape, .leaf = *origin});
}

void Draft::conflict(std::string message, Problem::Kind kind)
{
    if (verdict == Verdict::Load) {
        verdict = Verdict::Conflict;
        problem = {kind, leaf.path, std::move(message)};
    }
}

} // namespace shardscope
