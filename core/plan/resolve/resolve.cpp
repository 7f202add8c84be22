#include "core/plan/resolve/resolve.hpp"

#include "core/model/fail.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/casts.hpp"
#include "core/plan/resolve/computed.hpp"
#include "core/plan/resolve/edits.hpp"
#include "core/plan/resolve/fallbacks.hpp"
#include "core/plan/resolve/id_tables.hpp"
#include "core/plan/resolve/layout_choice.hpp"
#include "core/plan/resolve/loader_states.hpp"
#include "core/plan/resolve/naming.hpp"
#include "core/plan/resolve/output_formats.hpp"
#include "core/plan/resolve/per_rank.hpp"
#include "core/plan/resolve/quantised.hpp"
#include "core/plan/resolve/root.hpp"
#include "core/plan/resolve/side_effects.hpp"
#include "core/plan/resolve/state_dict.hpp"
#include "core/plan/resolve/ties.hpp"
#include "core/plan/source_roles.hpp"

#include <algorithm>

namespace shardscope {
namespace {

std::vector<Draft> drafts_of(const Checkpoint& source, std::size_t position)
{
    std::vector<Draft> drafts;
    drafts.reserve(source.leaves.size());
    for (const Leaf& saved : source.leaves) {
        Draft& draft =
            drafts.emplace_back(Draft{.leaf = saved, .saved = &saved, .origin = LeafRef{position, drafts.size()}});
        draft.fusion = fusion_of(*saved.layout);
        draft.leaf.damage.clear();
        draft.leaf.damage_details = {};
        if (saved.kind == LeafKind::Placeholder) {
            draft.make_placeholder();
        } else if (!saved.damage.empty()) {
            draft.leaf.layout =
                saved.layout->is_listed() ? replicated_layout() : saved.layout; // Its shards may be what is damaged.
            draft.conflict(unreadable(saved), Problem::Kind::Damage);
        }
    }
    return drafts;
}

void name_first_source(Resolution& resolution, const Checkpoint& source, const Recipe& recipe, Marker& marker)
{
    std::vector<Draft>& drafts = resolution.drafts = drafts_of(source, 0);
    mark_computed(drafts, source);
    if (recipe.state_dict) {
        take_state_dicts(resolution);
    }
    const auto nodes = recipe.edits.empty() ? Nodes() : resolution.frame.nodes;
    if (recipe.root) {
        apply_root(resolution, source, *recipe.root);
    }
    if (!recipe.edits.empty() && !recipe.marks.empty()) {
        marker.remember_names(drafts);
    }
    apply_edits(drafts, source, recipe.edits, &marker);
    for (Draft& draft : drafts) {
        if (marker.is_marked(draft) && draft.verdict != Verdict::Unused) {
            draft.make_placeholder();
        }
    }
    if (!recipe.edits.empty()) {
        require_distinct_paths(drafts);
        resolution.frame.nodes.clear();
        carry_nodes(resolution.frame, nodes, drafts);
    }
    if (!recipe.state_dict) {
        offer_state_dicts(resolution);
    }
    drop_strangers(drafts, source);
}

} // namespace

Resolution resolve_names(const Checkpoint& source, const Recipe& recipe)
{
    Resolution resolution{{.mesh = source.mesh, .root = source.root, .nodes = source.nodes}};
    Marker marker(recipe.marks);
    name_first_source(resolution, source, recipe, marker);
    marker.require_all_matched(source);
    return resolution;
}

Resolution resolve(std::span<const Checkpoint* const> sources, const Recipe& recipe)
{
    if (sources.size() != source_count(recipe)) {
        fail(ErrorKind::Usage, "the recipe needs its source, each {} and its {}, but {} checkpoints were given",
             option_name("fallback"), option_name("like"), sources.size());
    }
    if (!recipe.to_layout.empty() || !recipe.from_layout.empty() || !recipe.config.empty() || !recipe.layers.empty()) {
        fail(ErrorKind::Usage,
             "{}, {}, {} and {} need the model's files, so plan what with_model_rules makes of this recipe",
             option_name("as"), option_name("from"), option_name("config"), option_name("layers"));
    }
    const auto roles = roles_of(sources, recipe);
    const Checkpoint& source = *roles.saved.front();
    Resolution resolution{{.format = std::string(result_traits(source, recipe).name),
                           .mesh = output_mesh(*roles.basis(), recipe),
                           .root = source.root,
                           .nodes = source.nodes,
                           .metadata = source.metadata}};
    const std::optional<Recipe> later_marks = naming_left_to_do(source, recipe);
    const Recipe& naming = later_marks ? *later_marks : recipe;
    Marker marker(naming.marks);
    name_first_source(resolution, source, naming, marker);
    resolution.drafts = apply_per_rank_rules(std::move(resolution.drafts), source, recipe.per_rank_rules,
                                             resolution.frame.mesh.ranks());
    for (std::size_t i = 1; i < roles.saved.size(); ++i) {
        std::vector<Draft> drafts = drafts_of(*sources[i], i);
        apply_edits(drafts, *sources[i], recipe.fallbacks[i - 1].edits);
        require_distinct_paths(drafts);
        carry_nodes(resolution.frame, sources[i]->nodes, drafts);
        add_fallback(resolution, std::move(drafts), *sources[i], roles.wanted != nullptr ? nullptr : &marker);
    }
    if (roles.wanted != nullptr) {
        fit_to_wanted(resolution, **roles.wanted, marker, recipe.strict);
    } else if (recipe.strict || std::ranges::any_of(resolution.drafts, &Draft::may_resize)) {
        fail(ErrorKind::Usage, "{} and {} need a wanted tree; give one with {}", option_name("strict"),
             option_name("resize", "PATTERN=like"), remedy("like"));
    }
    marker.require_all_matched(source);
    reshard_loader_states(resolution, sources, recipe);
    guard_id_tables(resolution, roles.saved, recipe);
    apply_casts(resolution.drafts, source, recipe.casts);
    guard_quantised_weights(resolution, roles.saved, recipe.computing.dequantize.has_value());
    settle_ties(resolution, recipe.one_of_tied);
    warn_of_side_effects(resolution, recipe);
    fit_to_format(resolution, source, recipe);
    choose_layouts(resolution, source, *roles.basis(), recipe);
    account_for_computing(resolution, source);
    return resolution;
}

} // namespace shardscope
