#include "core/plan/resolve/megatron_step.hpp"

#include "core/model/fail.hpp"
#include "core/model/layout_pool.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>
#include <set>
#include <utility>

namespace shardscope {
namespace {

/// The value that ends its path so, in `common.pt` or in the item that has replaced it. Null if there is none.
const Value* common_value(const Checkpoint& step, const std::string& ending)
{
    const auto found = std::ranges::find_if(step.leaves, [&](const Leaf& leaf) {
        return leaf.path == "common/" + ending || leaf.path == "state/common_state%2Fshard_0_1/0/" + ending;
    });
    return found != step.leaves.end() ? &found->value : nullptr;
}

std::optional<std::int64_t> parallel_size(const Checkpoint& step, std::string_view kind)
{
    const auto* const size = std::get_if<std::int64_t>(common_value(step, fmt::format("args/{}_parallel_size", kind)));
    return size != nullptr && *size >= 1 && *size <= max_ranks ? std::optional(*size) : std::nullopt;
}

/// Why buffers that were saved by `groups` model-parallel ranks do not fit `mesh`; empty if they do.
std::string bucket_misfit(const Checkpoint& step, const Mesh& mesh, std::int64_t groups)
{
    const auto size_of = [&](const char* axis) -> std::int64_t {
        return mesh.find(axis) ? mesh.axes()[*mesh.find(axis)].size : 1;
    };
    const bool has_known_axes = std::ranges::any_of(std::array{"tp", "pp", "ep", "dp", "cp"},
                                                    [&](const char* axis) { return mesh.find(axis).has_value(); });
    const auto tp = parallel_size(step, "tensor_model");
    const auto pp = parallel_size(step, "pipeline_model");
    const std::int64_t ep = parallel_size(step, "expert_model").value_or(1);
    const std::string saved =
        tp && pp ? fmt::format("tp={},pp={},ep={}", *tp, *pp, ep) : count_of(groups, "model-parallel rank");
    if (has_known_axes) {
        const bool fits = tp && pp ? size_of("tp") == tp && size_of("pp") == pp && size_of("ep") == ep
                                   : size_of("tp") * size_of("pp") * size_of("ep") == groups;
        return fits ? "" : fmt::format("{}, which the mesh {} changes", saved, mesh.to_string());
    }
    // Experts may have a tensor-parallel size of their own.
    const std::int64_t one_copy =
        tp && pp ? *pp * std::lcm(*tp, parallel_size(step, "expert_tensor").value_or(*tp) * ep) : groups;
    return mesh.ranks() % one_copy == 0
               ? ""
               : fmt::format("{}, which needs a multiple of {} ranks, not {}", saved, one_copy, mesh.ranks());
}

/// A bucket is one model-parallel rank's parameters end to end, and nothing records which is where.
void guard_buckets(Resolution& resolution, const Checkpoint& source, const Recipe& recipe)
{
    static const RE2 bucket(R"(^(state/(?:.*\.)?optimizer\.distributed)\.dp_group_idx_(\d+)\.(gbuf_idx|param_state))",
                            RE2::Latin1);
    Draft* first = nullptr;
    std::set<std::string> owners;
    std::set<std::string> groups;
    std::string kind;
    for (Draft& draft : resolution.drafts) {
        std::string owner;
        std::string group;
        if (draft.saved != nullptr && RE2::PartialMatch(draft.saved->path, bucket, &owner, &group, &kind)) {
            first = first == nullptr && draft.verdict == Verdict::Load ? &draft : first;
            owners.insert(owner);
            groups.insert(group);
        }
    }
    if (first == nullptr) {
        return;
    }
    const bool is_reshaped = std::ranges::any_of(resolution.drafts, [](const Draft& draft) {
        return draft.verdict == Verdict::Load && draft.saved != nullptr && draft.saved->path.starts_with("state/") &&
               draft.leaf.type && draft.saved->type && draft.leaf.type->shape != draft.saved->type->shape;
    });
    const std::string misfit = is_reshaped   ? "the shapes that the weights were saved with"
                               : recipe.mesh ? bucket_misfit(source, *recipe.mesh, std::ssize(groups))
                                             : "";
    if (misfit.empty()) {
        return;
    }
    const auto* const recorded =
        std::get_if<std::string>(common_value(source, "content_metadata/distrib_optim_sharding_type"));
    const char* const usual = kind == "param_state" ? "dp_zero_gather_scatter" : "dp_reshardable";
    first->conflict(
        say("the optimizer was saved as {}, so Megatron loads it only with {}; keep those sizes, or keep "
            "only the weights with {} and start Megatron with its option no-load-optim",
            recorded != nullptr ? printable(*recorded) : usual, misfit,
            remedy("skip", owners.size() == 1 ? Pattern::literal(*owners.begin()) : "state/*optimizer.distributed")));
}

/// Megatron reads whatever chunks overlap its own, so on a mesh of several axes any even spread will do.
void spread_chunks(Resolution& resolution, const Recipe& recipe)
{
    const std::vector<MeshAxis>& axes = resolution.frame.mesh.axes();
    if (!recipe.mesh || axes.size() == 1 || !recipe.shard_rules.empty() || !recipe.presets.empty() ||
        !recipe.place_rules.empty() || !recipe.fused_rules.empty() || !recipe.like.empty() || recipe.cut) {
        return;
    }
    LayoutPool layouts;
    for (Draft& draft : resolution.drafts) {
        Leaf& leaf = draft.leaf;
        if (draft.verdict == Verdict::Unused || draft.has_fixed_layout || !leaf.type || leaf.rank ||
            !leaf.path.starts_with("state/")) {
            continue;
        }
        Layout layout;
        if (const Shape& shape = leaf.type->shape; !shape.empty() && leaf.layout->is_listed()) {
            layout.dimensions.resize(std::ranges::max_element(shape) - shape.begin() + 1);
            std::ranges::transform(axes, std::back_inserter(layout.dimensions.back().axes), &MeshAxis::name);
        }
        leaf.layout = layout.dimensions.empty() ? replicated_layout() : layouts.intern(std::move(layout));
        draft.has_fixed_layout = true;
        draft.reason = draft.reason.empty() ? "spread evenly, as Megatron loads any chunks" : draft.reason;
    }
}

} // namespace

void fit_to_megatron(Resolution& resolution, StepContents& step, const Checkpoint& source, const Recipe& recipe)
{
    if (step.trainer != "Megatron") {
        return;
    }
    if (step.members.front().format == "dcp") {
        guard_buckets(resolution, source, recipe);
        spread_chunks(resolution, recipe);
    }
    if (!std::ranges::all_of(step.members, &StepMember::is_copied) &&
        std::erase(step.companions, "integrity.json") > 0) {
        resolution.notices.push_back(
            {Notice::Level::Warning, say("integrity.json is left behind, as its hashes are those of the old files; "
                                         "Megatron cannot check the new step against them")});
    }
}

} // namespace shardscope
