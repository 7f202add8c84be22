#include "core/plan/resolve/draft.hpp"

#include "core/plan/messages.hpp"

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
    for_each_former_name([&](std::string_view name) { last = std::max(last, patterns.last_match(name)); });
    return last;
}

DerivationPtr Draft::derived() const
{
    return derivation ? derivation : derive({.shape = saved->type->shape, .leaf = *origin});
}

void Draft::conflict(const Message& message, Problem::Kind kind)
{
    if (verdict == Verdict::Load) {
        verdict = Verdict::Conflict;
        problem = problem_of(kind, leaf.path, message);
    }
}

Message skip_remedy(std::string_view path, bool whole_only)
{
    return remedy("skip", Pattern::literal(path, whole_only));
}

std::string content_of(const Leaf& leaf)
{
    if (leaf.kind == LeafKind::Value) {
        return "the value " + describe(leaf.value);
    }
    return fmt::format("{} {}{}", leaf.kind == LeafKind::Opaque ? "an" : "a", name_of(leaf.kind),
                       leaf.type ? " " + describe(*leaf.type) : "");
}

} // namespace shardscope
