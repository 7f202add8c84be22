#include "core/plan/planner.hpp"

#include "core/model/text.hpp"
#include "core/plan/casts.hpp"
#include "core/plan/layout_choice.hpp"
#include "core/plan/resolve.hpp"

#include <algorithm>
#include <array>
#include <fmt/core.h>

namespace shardscope {
namespace {

ByteCounts bytes_of(const Draft& draft)
{
    const std::uint64_t saved_bytes = draft.origin ? draft.saved->size_bytes() : 0;
    switch (draft.verdict) {
    case Verdict::Load: return {saved_bytes * (1 + draft.equal_copies.size()), draft.leaf.size_bytes(), 0};
    case Verdict::Placeholder:
    case Verdict::Unused: return {.skipped = saved_bytes};
    default: return {};
    }
}

std::vector<Piece> pieces_of(const Draft& draft)
{
    if (draft.verdict != Verdict::Load || !draft.leaf.has_data()) {
        return {};
    }
    const Box whole = Box::whole(draft.leaf.type->shape);
    return {{*draft.origin, whole, whole}};
}

void add_entry(Plan& plan, Draft draft)
{
    const ByteCounts bytes = bytes_of(draft);
    plan.totals.read += bytes.read;
    plan.totals.written += bytes.written;
    plan.totals.skipped += bytes.skipped;
    PlanEntry entry{draft.leaf.path,
                    draft.verdict,
                    draft.origin,
                    std::nullopt,
                    pieces_of(draft),
                    std::move(draft.equal_copies),
                    std::move(draft.reason),
                    bytes};
    if (draft.verdict == Verdict::Load && draft.leaf.has_data() && draft.saved->type->dtype != draft.leaf.type->dtype) {
        const DType saved = draft.saved->type->dtype;
        entry.is_lossy = !is_lossless(saved, draft.leaf.type->dtype);
        entry.reason = fmt::format("{}cast from {}; {}", entry.is_lossy ? "lossy " : "", name_of(saved), entry.reason);
    }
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
    Resolution resolution = resolve(std::array{&source}, recipe);
    Plan plan{.sources = {{source.location, source.fingerprint}},
              .recipe = recipe,
              .target = std::move(resolution.frame),
              .warnings = std::move(resolution.warnings)};
    choose_layouts(resolution.drafts, source, recipe, plan.target.mesh);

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
