#include "core/plan/planner.hpp"

#include "core/model/format_traits.hpp"
#include "core/model/text.hpp"
#include "core/plan/checked_bytes.hpp"
#include "core/plan/compact_plan.hpp"
#include "core/plan/computation.hpp"
#include "core/plan/left_out.hpp"
#include "core/plan/lower/lowering.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/pairing_doubt.hpp"
#include "core/plan/resolve/casts.hpp"
#include "core/plan/resolve/computed.hpp"
#include "core/plan/resolve/packed.hpp"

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

void plan_data(PlanEntry& entry, Draft& draft, Views views)
{
    const DType saved = draft.saved->type->dtype;
    entry.pieces = with_leaf_named(draft.leaf, [&] { return pieces_of(*draft.derived(), views); });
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

void add_entry(Plan& plan, Draft& draft, Views views)
{
    PlanEntry entry{
        .path = draft.leaf.path, .verdict = draft.verdict, .origin = draft.origin, .equal_copies = draft.equal_copies};
    const bool is_skipped = draft.verdict == Verdict::Placeholder || draft.verdict == Verdict::Unused;
    if (draft.verdict == Verdict::Load && draft.leaf.has_data()) {
        plan_data(entry, draft, views);
    } else if (is_skipped) {
        entry.bytes.skipped = saved_bytes_of(draft);
        draft.changes.clear();
    }
    if (!draft.reason.empty()) {
        draft.changes.push_back(std::move(draft.reason));
    }
    entry.reason = join(draft.changes, "; ");
    if (draft.origin && draft.origin->source > 0 && !is_skipped) {
        entry.reason_without_source = entry.reason;
        draft.changes.insert(draft.changes.begin(), "from " + plan.sources[draft.origin->source].location);
        entry.reason = join(draft.changes, "; ");
    }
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

/// Empty if no resize cuts anything off what is loaded.
Message discards_of(const std::vector<Draft>& drafts)
{
    std::vector<std::string_view> paths;
    const Draft* first = nullptr;
    for (const Draft& draft : drafts) {
        if (draft.is_cut_short && draft.verdict == Verdict::Load) {
            first = paths.empty() ? &draft : first;
            paths.emplace_back(draft.leaf.path);
        }
    }
    return first == nullptr ? Message()
                            : say("{} discards elements of {}; {}{} becomes {}", option_name("resize"),
                                  subtrees_of(paths), paths.size() > 1 ? "in the first, " : "",
                                  describe(first->saved->type->shape), describe(first->leaf.type->shape));
}

/// What is read for a computed leaf is its operands, and what a rule has left out before is skipped all the same.
void count_saved_bytes(Plan& plan, const Checkpoint& source)
{
    const Computation& computed = *plan.computed;
    const std::size_t first_spent = plan.entries.size() - computed.spent.size();
    plan.totals.read = plan.totals.skipped = 0;
    for (std::size_t i = 0; i < plan.entries.size(); ++i) {
        PlanEntry& entry = plan.entries[i];
        if (i >= first_spent) {
            entry.bytes.skipped = computed.spent[i - first_spent].skipped_bytes;
        } else if (entry.origin && entry.origin->source == 0) {
            const std::uint64_t own = source.leaves[entry.origin->leaf].size_bytes();
            const std::uint64_t saved = computed.results[entry.origin->leaf].saved_bytes;
            const auto scaled = [&](std::uint64_t bytes) {
                return static_cast<std::uint64_t>(static_cast<long double>(bytes) * saved / own);
            };
            entry.bytes.read = own == 0 ? 0 : scaled(entry.bytes.read);
            entry.bytes.skipped = own == 0 ? (entry.verdict == Verdict::Load ? 0 : saved) : scaled(entry.bytes.skipped);
        }
        plan.totals.read += entry.bytes.read;
        plan.totals.skipped += entry.bytes.skipped;
    }
}

void rehearse_writing(Plan& plan)
{
    const auto rehearse = traits_of(plan.target.format).rehearse;
    try {
        if (rehearse != nullptr && plan.problems.empty()) {
            rehearse(plan.target);
        }
    } catch (const Error& error) {
        plan.problems.push_back(problem_of(Problem::Kind::Conflict, error.message().facts().leaf, error.message()));
    }
}

Plan plan_from(std::span<const Checkpoint* const> sources, const Recipe& recipe, Views views,
               std::optional<PackedResolution>* kept)
{
    Resolution resolution = resolve(sources, recipe);
    require_wholly_computed(*sources.front());
    Plan plan{.recipe = recipe, .target = std::move(resolution.frame), .problems = std::move(resolution.problems)};
    for (const Checkpoint* source : sources) {
        plan.sources.push_back({source->location, source->fingerprint});
    }
    for (Notice& notice : resolution.notices) {
        add_notice(plan, std::move(notice.message), notice.level);
    }

    const Message doubt = pairing_doubt(resolution.drafts);
    const Message discards = discards_of(resolution.drafts);
    const std::size_t count = resolution.drafts.size();
    if (kept != nullptr) {
        kept->emplace(PackedResolution{plan.target, plan.problems, PackedDrafts(std::move(resolution.drafts))});
    }
    plan.entries.reserve(count);
    plan.target.leaves.reserve(count);
    bool has_unasked_loss = false;
    for (std::size_t i = 0; i < count; ++i) {
        Draft draft = kept != nullptr ? (*kept)->drafts[i] : std::move(resolution.drafts[i]);
        add_entry(plan, draft, views);
        has_unasked_loss = has_unasked_loss || (plan.entries.back().is_lossy && !draft.has_cast_rule);
    }
    if (const auto lossy = std::ranges::count(plan.entries, true, &PlanEntry::is_lossy); lossy > 0) {
        add_notice(plan,
                   say("{} cast to a dtype that cannot hold every value", count_of(lossy, "tensor is", "tensors are")),
                   has_unasked_loss ? Notice::Level::Warning : Notice::Level::Note);
    }
    for (const Message& note : {discards, doubt}) {
        if (!note.empty()) {
            add_notice(plan, note, Notice::Level::Note);
        }
    }
    plan.computed = sources.front()->computed;
    if (plan.computed) {
        count_saved_bytes(plan, *sources.front());
    }
    count_checked_bytes(plan, sources);
    name_the_rest(plan);
    rehearse_writing(plan);
    return plan;
}

} // namespace

Plan make_plan(const Checkpoint& source, const Recipe& recipe)
{
    return make_plan(std::array{&source}, recipe);
}

Plan make_plan(std::span<const Checkpoint* const> sources, const Recipe& recipe)
{
    return plan_from(sources, recipe, Views::Never, nullptr);
}

Plan make_compact_plan(std::span<const Checkpoint* const> sources, const Recipe& recipe,
                       std::optional<PackedResolution>* kept)
{
    return plan_from(sources, recipe, Views::WhereFewer, kept);
}

} // namespace shardscope
