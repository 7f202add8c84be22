#include "core/plan/planner.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/lower/layout_choice.hpp"
#include "core/plan/lower/lowering.hpp"
#include "core/plan/resolve/casts.hpp"
#include "core/plan/resolve/resolve.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

/// What the draft takes, or would take, of its saved data.
std::uint64_t saved_bytes_of(const Draft& draft)
{
    if (!draft.origin || !draft.saved->has_data()) {
        return 0;
    }
    return draft.derivation ? element_count(draft.derivation->shape) * item_bytes(draft.saved->type->dtype)
                            : draft.saved->size_bytes();
}

void plan_data(PlanEntry& entry, Draft& draft)
{
    const DType saved = draft.saved->type->dtype;
    entry.pieces = with_context(quoted_name(draft.leaf), [&] { return pieces_of(*draft.derived()); });
    for (const Piece& piece : entry.pieces) {
        entry.bytes.read += piece.is_fill ? 0 : piece.from.element_count() * item_bytes(saved);
    }
    entry.bytes.read += draft.equal_copies.size() * draft.saved->size_bytes();
    entry.bytes.written = draft.leaf.size_bytes();
    if (saved != draft.leaf.type->dtype) {
        entry.is_lossy = !is_lossless(saved, draft.leaf.type->dtype);
        draft.changes.push_back(fmt::format("{}cast from {}", entry.is_lossy ? "lossy " : "", name_of(saved)));
    }
}

void add_entry(Plan& plan, Draft draft)
{
    PlanEntry entry{
        .path = draft.leaf.path, .verdict = draft.verdict, .origin = draft.origin, .equal_copies = draft.equal_copies};
    if (draft.verdict == Verdict::Load && draft.leaf.has_data()) {
        plan_data(entry, draft);
    } else if (draft.verdict == Verdict::Placeholder || draft.verdict == Verdict::Unused) {
        entry.bytes.skipped = saved_bytes_of(draft);
        draft.changes.clear();
    }
    if (!draft.reason.empty()) {
        draft.changes.push_back(std::move(draft.reason));
    }
    entry.reason = join(draft.changes, "; ");
    plan.totals.read += entry.bytes.read;
    plan.totals.written += entry.bytes.written;
    plan.totals.skipped += entry.bytes.skipped;
    if (draft.problem) {
        plan.problems.push_back(*std::move(draft.problem));
    }
    if (draft.is_written(plan.target.mesh)) {
        entry.target = plan.target.leaves.size();
        draft.leaf.path = draft.flat_path.value_or(draft.leaf.path);
        plan.target.leaves.push_back(std::move(draft.leaf));
    }
    plan.entries.push_back(std::move(entry));
}

} // namespace

Plan make_plan(const Checkpoint& source, const Recipe& recipe)
{
    return make_plan(std::array{&source}, recipe);
}

Plan make_plan(std::span<const Checkpoint* const> sources, const Recipe& recipe)
{
    Resolution resolution = resolve(sources, recipe);
    Plan plan{.recipe = recipe,
              .target = std::move(resolution.frame),
              .problems = std::move(resolution.problems),
              .warnings = std::move(resolution.warnings)};
    for (const Checkpoint* source : sources) {
        plan.sources.push_back({source->location, source->fingerprint});
    }
    choose_layouts(resolution.drafts, *sources.front(), recipe.like.empty() ? *sources.front() : *sources.back(),
                   recipe, plan.target.mesh);

    plan.entries.reserve(resolution.drafts.size());
    plan.target.leaves.reserve(resolution.drafts.size());
    for (Draft& draft : resolution.drafts) {
        add_entry(plan, std::move(draft));
    }
    if (const auto lossy = std::ranges::count(plan.entries, true, &PlanEntry::is_lossy); lossy > 0) {
        plan.warnings.push_back(fmt::format("{} cast to a dtype that cannot hold every value",
                                            count_of(lossy, "tensor is", "tensors are")));
    }
    return plan;
}

} // namespace shardscope
