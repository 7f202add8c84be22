#include "core/plan/resolve.hpp"

#include "core/plan/casts.hpp"
#include "core/plan/marks.hpp"
#include "core/plan/output_formats.hpp"
#include "core/plan/per_rank.hpp"
#include "core/plan/root.hpp"
#include "core/plan/ties.hpp"

#include <fmt/core.h>

namespace shardscope {
namespace {

Draft draft_of(const Leaf& saved, LeafRef origin, bool is_marked)
{
    Draft draft{.leaf = saved, .saved = &saved, .origin = origin};
    draft.leaf.damage.clear();
    if (!saved.damage.empty() && saved.layout->is_listed()) {
        draft.leaf.layout = replicated_layout(); // Its shards may be what is damaged.
    }
    if (is_marked || saved.kind == LeafKind::Placeholder) {
        draft.make_placeholder();
    } else if (!saved.damage.empty()) {
        draft.conflict(fmt::format("cannot read {}: {}", quoted_name(saved), saved.damage), Problem::Kind::Damage);
    }
    return draft;
}

} // namespace

Resolution resolve(std::span<const Checkpoint* const> sources, const Recipe& recipe)
{
    const Checkpoint& source = *sources.front();
    Resolution resolution{{.format = recipe.format.empty() ? "hdf5" : recipe.format,
                           .mesh = output_mesh(source, recipe),
                           .root = source.root,
                           .nodes = source.nodes,
                           .metadata = source.metadata}};
    std::vector<Draft>& drafts = resolution.drafts;

    const std::vector<bool> marked = marked_leaves(source, recipe.marks);
    drafts.reserve(source.leaves.size());
    for (std::size_t i = 0; i < source.leaves.size(); ++i) {
        drafts.push_back(draft_of(source.leaves[i], {0, i}, marked[i]));
    }
    if (recipe.root) {
        apply_root(resolution, source, *recipe.root);
    }
    drafts = apply_per_rank_rules(std::move(drafts), source, recipe.per_rank_rules, resolution.frame.mesh.ranks());
    apply_casts(drafts, source, recipe.casts);
    settle_ties(resolution, recipe.one_of_tied);
    fit_to_format(resolution);
    return resolution;
}

} // namespace shardscope
