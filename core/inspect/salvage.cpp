#include "core/inspect/salvage.hpp"

#include "core/inspect/health.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/compact_plan.hpp"
#include "core/plan/messages.hpp"
#include "core/run/plan_file.hpp"

#include <set>

namespace shardscope {
namespace {

/// All but those that the plan leaves out, since an entry with a conflict does not list what it is made of.
std::vector<std::size_t> needed_leaves(const Plan& plan, const Checkpoint& source)
{
    std::vector<bool> needed(source.leaves.size(), true);
    const auto set = [&](const std::optional<LeafRef>& leaf, bool is_needed) {
        if (leaf && leaf->source == 0) {
            needed[leaf->leaf] = is_needed;
        }
    };
    for (const PlanEntry& entry : plan.entries) {
        set(entry.origin, false);
    }
    for (const PlanEntry& entry : plan.entries) {
        if (entry.verdict != Verdict::Load && entry.verdict != Verdict::Conflict) {
            continue;
        }
        set(entry.origin, true);
        for (const Piece& piece : entry.pieces) {
            set(piece.is_fill ? std::nullopt : std::optional(piece.origin), true);
        }
        for (const LeafRef& copy : entry.equal_copies) {
            set(copy, true);
        }
    }
    std::vector<std::size_t> leaves;
    for (std::size_t i = 0; i < needed.size(); ++i) {
        if (needed[i]) {
            leaves.push_back(i);
        }
    }
    return leaves;
}

void explain_placeholders(Plan& plan, const Plan& before)
{
    std::set<std::string_view> wanted;
    for (const PlanEntry& entry : before.entries) {
        if (entry.verdict == Verdict::Load || entry.verdict == Verdict::Conflict) {
            wanted.insert(entry.path);
        }
    }
    std::set<std::string_view> listed;
    for (PlanEntry& entry : plan.entries) {
        if (entry.verdict == Verdict::Placeholder && wanted.contains(entry.path)) {
            entry.reason = "damaged";
            if (listed.insert(entry.path).second) {
                add_notice(plan, say("{} is damaged and becomes a Placeholder", leaf_name(entry.path)),
                           Notice::Level::Warning);
            }
        }
    }
}

} // namespace

Plan skipping_damage(Plan plan, const std::vector<SourcePtr>& sources, const WorkOptions& options)
{
    const Checkpoint& checkpoint = sources.front()->checkpoint();
    const VerifyReport report =
        verify_checkpoint(*sources.front(), options, {.leaves = needed_leaves(plan, checkpoint)});
    if (report.findings.empty()) {
        return plan;
    }
    Recipe recipe = plan.recipe;
    std::ranges::move(skip_marks(checkpoint, damaged_leaves(report)), std::back_inserter(recipe.marks));
    Plan rest = make_compact_plan(checkpoints_of(sources), recipe);
    if (rest.count(Verdict::Load) + rest.count(Verdict::Conflict) + rest.count(Verdict::Missing) == 0) {
        fail(ErrorKind::Corrupt, "nothing is left to save, since every wanted leaf is damaged: {}",
             report.findings.front().message);
    }
    for (const Fault& fault : faults_of(checkpoint, report)) {
        add_notice(rest, Message({{.text = fault.sentence}}, {fault.cause, fault.file}), Notice::Level::Warning);
    }
    explain_placeholders(rest, plan);
    return rest;
}

} // namespace shardscope
