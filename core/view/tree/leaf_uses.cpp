#include "core/view/tree/leaf_uses.hpp"

#include "core/model/pattern.hpp"
#include "core/model/say.hpp"
#include "core/model/text.hpp"
#include "core/plan/computation.hpp"
#include "core/plan/messages.hpp"
#include "core/view/plan/plan_preview.hpp"
#include "core/view/tree/survey.hpp"

#include <map>
#include <string_view>
#include <utility>

namespace shardscope {
namespace {

struct LeafUse {
    /// An entry that needs its data.
    const PlanEntry* reader = nullptr;
    /// Whether an entry does without it. It may still be a part of another.
    bool is_dismissed = false;
};

/// For each leaf of `saved`. The plan's first source may be another view of it: joined, rerouted or computed.
std::vector<LeafUse> uses_of(const Checkpoint& saved, const PlanPreview& preview)
{
    const Checkpoint& planned = *preview.checkpoints().front();
    std::vector<LeafUse> uses(saved.leaves.size());
    std::multimap<std::string_view, std::size_t> by_path;
    const auto note = [&](std::size_t leaf, const PlanEntry& entry) {
        if (entry.verdict == Verdict::Placeholder || entry.verdict == Verdict::Unused) {
            uses[leaf].is_dismissed = true;
        } else {
            uses[leaf].reader = &entry;
        }
    };
    const auto note_path = [&](std::string_view path, const PlanEntry& entry) {
        for (std::size_t leaf = by_path.size(); leaf < saved.leaves.size(); ++leaf) {
            by_path.emplace(saved.leaves[leaf].path, leaf);
        }
        for (auto [at, end] = by_path.equal_range(path); at != end; ++at) {
            note(at->second, entry);
        }
    };
    const auto note_origin = [&](LeafRef origin, const PlanEntry& entry) {
        if (origin.source != 0 || origin.leaf >= planned.leaves.size()) {
            return;
        }
        const std::string& path = planned.leaves[origin.leaf].path;
        if (planned.computed) {
            if (const auto leaf = planned.computed->results[origin.leaf].opened; leaf && *leaf < uses.size()) {
                note(*leaf, entry);
            }
        } else if (origin.leaf < uses.size() && saved.leaves[origin.leaf].path == path) {
            note(origin.leaf, entry);
        } else {
            note_path(path, entry);
        }
    };
    for (const PlanEntry& entry : preview.plan().entries) {
        if (entry.origin) {
            note_origin(*entry.origin, entry);
        } else if (entry.verdict == Verdict::Consumed || entry.verdict == Verdict::Unused) {
            note_path(entry.path, entry);
        }
        for (const Piece& piece : entry.pieces) {
            if (!piece.is_fill) {
                note_origin(piece.origin, entry);
            }
        }
        for (const LeafRef copy : entry.equal_copies) {
            note_origin(copy, entry);
        }
    }
    return uses;
}

} // namespace

RuleSkips::RuleSkips(const Outline& outline, const Selection& selection, const PlanPreview& preview)
{
    const std::vector<LeafUse> uses = uses_of(outline.checkpoint(), preview);
    std::vector<std::size_t> before(outline.size() + 1);
    for (NodeId node = 0; node < outline.size(); ++node) {
        const auto& leaf = outline[node].leaf;
        const bool is_skipped =
            leaf && uses[*leaf].is_dismissed && uses[*leaf].reader == nullptr && selection.tick(node) == Tick::Restored;
        before[node + 1] = before[node] + (is_skipped ? 1 : 0);
    }
    if (before.back() != 0) {
        outline_ = &outline;
        before_ = std::move(before);
    }
}

std::size_t RuleSkips::count(NodeId node) const
{
    return before_.empty() ? 0 : before_[(*outline_)[node].end] - before_[node];
}

bool RuleSkips::covers(NodeId node) const
{
    return count(node) != 0 && count(node) == (*outline_)[node].leaves;
}

std::string RuleSkips::status(NodeId node) const
{
    if (covers(node)) {
        return "Skipped";
    }
    return count(node) == 0 ? "" : count_of(count(node), "skipped", "skipped");
}

std::optional<PlanPreview> with_found_damage(const PlanPreview& preview, const Survey& survey)
{
    const Checkpoint& saved = survey.outline().checkpoint();
    const std::vector<LeafUse> uses = uses_of(saved, preview);
    std::vector<Problem> found;
    for (const auto& [position, reason] : survey.found_damage()) {
        // The planner has seen the damage that the metadata shows.
        if (const Leaf& leaf = saved.leaves[position]; uses[position].reader != nullptr && leaf.damage.empty()) {
            found.push_back(problem_of(Problem::Kind::Damage, uses[position].reader->path,
                                       say("cannot read {}: {}; leave it out with {}", leaf_name(leaf.path), reason,
                                           remedy("skip", Pattern::literal(leaf.path, true)))));
        }
    }
    if (found.empty()) {
        return std::nullopt;
    }
    Plan plan = preview.plan();
    plan.problems.insert(plan.problems.begin(), found.begin(), found.end());
    PlanPreview stopped = preview_plan(survey.outline(), {std::move(plan), preview.sources()}, preview.face);
    stopped.file = preview.file;
    return stopped;
}

} // namespace shardscope
