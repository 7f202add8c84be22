#include "core/plan/planner.hpp"

#include "core/plan/layout_choice.hpp"
#include "core/plan/marks.hpp"

#include <fmt/core.h>

#include <set>

namespace shardscope {
namespace {

void make_placeholder(Leaf& leaf)
{
    leaf.kind = LeafKind::Placeholder;
    leaf.value = {};
    leaf.tied_to.reset();
}

/// A tie to a leaf that is no longer there passes to the first of the tied ones that is.
void mend_ties(std::vector<Leaf>& leaves)
{
    std::set<std::string_view> with_data;
    std::map<std::string, std::string> successors;
    for (Leaf& leaf : leaves) {
        if (leaf.tied_to && !with_data.contains(*leaf.tied_to)) {
            const auto [successor, is_first] = successors.emplace(*leaf.tied_to, leaf.path);
            leaf.tied_to = is_first ? std::nullopt : std::optional(successor->second);
        }
        if (leaf.has_data()) {
            with_data.insert(leaf.path);
        }
    }
}

} // namespace

Plan make_plan(const Checkpoint& source, const Recipe& recipe)
{
    const std::vector<bool> marked = marked_leaves(source, recipe.marks);
    LayoutChooser layouts(source, recipe);

    Plan plan{.sources = {{source.location, source.fingerprint}}};
    plan.target = {.format = recipe.format.empty() ? "hdf5" : recipe.format,
                   .mesh = layouts.mesh(),
                   .root = source.root,
                   .nodes = source.nodes,
                   .metadata = source.metadata};
    plan.entries.reserve(source.leaves.size());
    plan.target.leaves.reserve(source.leaves.size());

    for (std::size_t i = 0; i < source.leaves.size(); ++i) {
        const Leaf& saved = source.leaves[i];
        LayoutChoice choice = layouts.choose(saved);
        PlanEntry& entry = plan.entries.emplace_back(
            PlanEntry{.path = saved.path, .origin = LeafRef{0, i}, .reason = std::move(choice.reason)});
        Leaf leaf = saved;
        leaf.layout = choice.layout;
        leaf.damage.clear();

        if (marked[i] || saved.kind == LeafKind::Placeholder) {
            entry.verdict = Verdict::Placeholder;
            entry.bytes.skipped = saved.size_bytes();
            make_placeholder(leaf);
            if (!saved.damage.empty() && leaf.layout->is_listed()) {
                leaf.layout = replicated_layout();
            }
        } else if (!saved.damage.empty()) {
            entry.verdict = Verdict::Conflict;
            plan.problems.push_back({Problem::Kind::Damage, saved.path,
                                     fmt::format("cannot read {}: {}", quoted_name(saved), saved.damage)});
        } else if (!choice.conflict.empty()) {
            entry.verdict = Verdict::Conflict;
            plan.problems.push_back(
                {Problem::Kind::Conflict, saved.path, fmt::format("{}: {}", quoted_name(saved), choice.conflict)});
        } else if (saved.has_data()) {
            const Box whole = Box::whole(saved.type->shape);
            entry.pieces.push_back({*entry.origin, whole, whole});
            entry.bytes.read = entry.bytes.written = saved.size_bytes();
        }
        if (leaf.rank.value_or(0) < plan.target.mesh.ranks()) {
            entry.target = plan.target.leaves.size();
            plan.target.leaves.push_back(std::move(leaf));
        }
        plan.totals.read += entry.bytes.read;
        plan.totals.written += entry.bytes.written;
        plan.totals.skipped += entry.bytes.skipped;
    }
    layouts.require_all_rules_used();
    mend_ties(plan.target.leaves);
    return plan;
}

} // namespace shardscope
