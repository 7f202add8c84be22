#include "core/plan/resolve/layout_choice.hpp"

#include "core/model/format_traits.hpp"
#include "core/model/layout_pool.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/layout_rules.hpp"

#include <algorithm>

namespace shardscope {
namespace {

struct Choice {
    LayoutPtr layout = replicated_layout();
    std::string reason;
    /// If not empty, why the leaf cannot have a layout and what would mend that.
    Message conflict;
    /// Whether the leaf was saved on some ranks only, which mean nothing on the new mesh.
    bool loses_placement = false;
};

/// Of the dimensions in `cut`, the first that is really in pieces, or else the first, whose axes all have size 1.
std::size_t first_cut_dimension(const Layout& layout, const Mesh& mesh, const std::vector<std::size_t>& cut)
{
    const auto is_wide = [&](const std::string& axis) {
        return !mesh.find(axis) || mesh.axes()[*mesh.find(axis)].size > 1;
    };
    const auto found = std::ranges::find_if(cut, [&](std::size_t d) {
        return layout.is_listed() || std::ranges::any_of(layout.dimensions[d].axes, is_wide);
    });
    return found != cut.end() ? *found : cut.front();
}

/// As cut_dimensions, but a replicated tensor is not cut just because every rank lists it in chunks.
std::vector<std::size_t> divided_dimensions(const Layout& layout, const Mesh& mesh, const Shape& shape)
{
    const std::size_t on_first = std::ranges::count(layout.listed, 0, &Shard::rank);
    if (mesh.ranks() > 1 && layout.is_listed() && layout.listed.size() == on_first * mesh.ranks() && on_first > 1 &&
        distinct_shards(layout, mesh, shape).size() == on_first &&
        std::ranges::none_of(layout.listed, [](const Shard& shard) { return shard.box.empty(); })) {
        return {};
    }
    return cut_dimensions(layout, shape);
}

DimensionCut& dimension_of(Layout& layout, std::size_t d)
{
    layout.dimensions.resize(std::max(layout.dimensions.size(), d + 1));
    return layout.dimensions[d];
}

/// Fused parts are a fact about the tensor, so they outlast any change of axes.
Layout uncut_like(const Layout& saved, CutRule cut)
{
    Layout layout{saved.dimensions, cut};
    for (DimensionCut& dimension : layout.dimensions) {
        dimension.axes.clear();
    }
    return layout;
}

class Chooser {
public:
    Chooser(const Checkpoint& source, const Recipe& recipe, const Checkpoint& frame)
        : source_(source), recipe_(recipe), mesh_(frame.mesh),
          even_cuts_for_(traits_of(frame.step ? frame.step->members.front().format : frame.format).even_cuts_for)
    {
        has_saved_axes_ = source.mesh.is_named() && std::ranges::all_of(source.mesh.axes(), [&](const MeshAxis& axis) {
                              return mesh_.find(axis.name).has_value();
                          });
        source_is_whole_ = std::ranges::all_of(source.leaves, [&](const Leaf& leaf) {
            return !leaf.type || leaf.rank ||
                   (!leaf.damage.empty() ? cut_dimensions(*leaf.layout, leaf.type->shape)
                                         : divided_dimensions(*leaf.layout, source.mesh, leaf.type->shape))
                       .empty();
        });
    }

    Choice choose(const Leaf& leaf, const Fusion& fusion, const LayoutRuleMatch& rules)
    {
        if (!recipe_.mesh && mesh_ != source_.mesh) {
            return {replicated_layout(), "whole, as the output has no ranks"};
        }
        Choice choice = choose_on_mesh(leaf, fusion, rules);
        return !even_cuts_for_.empty() && choice.conflict.empty()
                   ? fit_to_even_cuts(std::move(choice), leaf.type->shape, rules.any())
                   : choice;
    }

private:
    /// Any layout but an even cut over all ranks is a conflict if a rule asked for it, and is else replicated.
    Choice fit_to_even_cuts(Choice choice, const Shape& shape, bool was_asked_for)
    {
        Layout layout = *choice.layout;
        for (DimensionCut& cut : layout.dimensions) {
            if (was_asked_for && !is_cut(cut)) {
                cut.fused_parts.clear();
            }
        }
        const LayoutPtr exact = intern({layout.dimensions, CutRule::Exact});
        const bool is_fused =
            std::ranges::any_of(layout.dimensions, [](const DimensionCut& cut) { return !cut.fused_parts.empty(); });
        if (!layout.is_listed() && layout.ranks.empty() && !is_fused &&
            !faults_.get(exact, shape, [&] { return layout_fault(*exact, mesh_, shape); })) {
            choice.layout = exact;
            return choice;
        }
        return {
            replicated_layout(), fmt::format("replicated, as {} cannot cut it that way", even_cuts_for_),
            was_asked_for
                ? say("{} cannot cut {} as '{}' on the mesh {}: it cuts only evenly, over all ranks; change the rule",
                      even_cuts_for_, describe(shape), describe(layout, shape), mesh_.to_string())
                : Message()};
    }

    [[nodiscard]] bool is_cut(const DimensionCut& cut) const
    {
        return std::ranges::any_of(cut.axes, [&](const std::string& axis) {
            return !mesh_.find(axis) || mesh_.axes()[*mesh_.find(axis)].size > 1;
        });
    }

    /// Adds the saved declaration to each dimension for which neither a rule nor the wanted tree has one.
    Choice with_fusion(Choice choice, const Fusion& fusion, const Shape& shape)
    {
        for (const auto& [d, parts] : fusion) {
            Layout layout = *choice.layout;
            if (d >= shape.size() || !choice.conflict.empty()) {
                continue;
            }
            if (layout.is_listed()) {
                // With one box for each rank, no rank has a piece of every part.
                if (layout.listed.size() <= static_cast<std::size_t>(mesh_.ranks()) &&
                    std::ranges::count(cut_dimensions(layout, shape), d) > 0) {
                    choice.conflict = say("its dimension {} was saved as fused parts, which the shards that it is to "
                                          "have cut across; give it a {} rule",
                                          d, remedy("shard"));
                }
            } else if (DimensionCut& cut = dimension_of(layout, d); cut.fused_parts.empty()) {
                if (parts.empty() && is_cut(cut)) {
                    choice.conflict = say("it was saved as fused parts, and a shape rule leaves it unknown where they "
                                          "lie in dimension {}; declare them with {}, or leave that dimension uncut",
                                          d, remedy("fused"));
                }
                cut.fused_parts = parts;
                choice.layout = intern(std::move(layout));
            }
        }
        return choice;
    }

    Choice choose_on_mesh(const Leaf& leaf, const Fusion& fusion, const LayoutRuleMatch& rules)
    {
        const Shape& shape = leaf.type->shape;
        if (!recipe_.mesh && !rules.any() && (!recipe_.cut || leaf.layout->is_listed())) {
            const Choice same{leaf.layout, recipe_.like.empty() ? "as saved" : "as wanted"};
            // A program's own tensors say exactly which elements each rank holds.
            const bool is_in_memory = !recipe_.like.empty() && traits_of(source_.format).name.empty();
            return fusion.empty() || is_in_memory ? same : checked(with_fusion(same, fusion, shape), leaf);
        }
        if (shape.empty() || !leaf.opaque_type.empty()) {
            return {intern({.ranks = rules.ranks != nullptr ? *rules.ranks : std::vector<int>{}}),
                    shape.empty() ? "a scalar is not cut" : "opaque data is not cut"};
        }
        return checked(with_fusion(rules.any() ? by_rules(leaf, rules) : by_default(leaf), fusion, shape), leaf);
    }

    Choice checked(Choice choice, const Leaf& leaf)
    {
        const Shape& shape = leaf.type->shape;
        if (const auto& fault =
                faults_.get(choice.layout, shape, [&] { return layout_fault(*choice.layout, mesh_, shape); })) {
            choice.conflict = say("{} does not fit the mesh {}: {}; change the mesh or the rule", describe(*leaf.type),
                                  mesh_.to_string(), *fault);
            choice.layout = replicated_layout();
        }
        return choice;
    }

    [[nodiscard]] CutRule cut_rule() const { return recipe_.cut.value_or(CutRule::Ceiling); }

    LayoutPtr intern(Layout layout)
    {
        while (!layout.dimensions.empty() && layout.dimensions.back() == DimensionCut{}) {
            layout.dimensions.pop_back();
        }
        layout.cut = layout.dimensions.empty() ? CutRule::Ceiling : layout.cut;
        return pool_.intern(std::move(layout));
    }

    Choice by_rules(const Leaf& leaf, const LayoutRuleMatch& rules)
    {
        Choice choice{.reason = "placed whole"};
        Layout layout = uncut_like(*leaf.layout, cut_rule());
        if (rules.shard != nullptr) {
            for (std::size_t d = 0; d < rules.shard->axes.size(); ++d) {
                dimension_of(layout, d).axes = rules.shard->axes[d];
            }
            choice.reason = fmt::format("by the rule for '{}'", rules.shard->pattern);
        } else if (rules.ranks == nullptr) {
            choice = by_default(leaf);
            layout = *choice.layout;
        }
        for (const auto& [d, rule] : rules.fused) {
            dimension_of(layout, d).fused_parts = rule->parts;
        }
        if (rules.ranks != nullptr) {
            layout.ranks = *rules.ranks;
        }
        if (rules.follows != nullptr) {
            choice.reason = fmt::format("follows '{}'", rules.follows->path);
        }
        choice.layout = intern(std::move(layout));
        return choice;
    }

    const Choice& by_default(const Leaf& leaf)
    {
        return defaults_.get(leaf.layout, leaf.type->shape,
                             [&] { return default_for(*leaf.layout, leaf.type->shape); });
    }

    Choice default_for(const Layout& saved, const Shape& shape)
    {
        const auto cut = divided_dimensions(saved, source_.mesh, shape);
        if ((has_saved_axes_ || !recipe_.mesh) && !saved.is_listed()) {
            const bool loses_placement = mesh_ != source_.mesh && !saved.ranks.empty();
            return {intern({saved.dimensions, recipe_.cut.value_or(recipe_.mesh ? CutRule::Ceiling : saved.cut),
                            loses_placement ? std::vector<int>{} : saved.ranks}),
                    loses_placement ? "keeps its axes, now on all ranks" : "keeps its axes",
                    {},
                    loses_placement};
        }
        Layout layout = uncut_like(saved, cut_rule());
        const bool has_one_axis = mesh_.axes().size() == 1;
        if (cut.empty() && !(has_one_axis && source_is_whole_)) {
            return {intern(std::move(layout)), "was saved whole"};
        }
        if (!has_one_axis) {
            return {.conflict = say(
                        "it was saved cut ({}), and nothing says how to cut it on the mesh {}; add a {} rule for it",
                        describe(saved, shape), mesh_.to_string(), remedy("shard"))};
        }
        dimension_of(layout, cut.empty() ? 0 : first_cut_dimension(saved, source_.mesh, cut)).axes = {
            mesh_.axes().front().name};
        return {intern(std::move(layout)),
                cut.empty() ? "dimension 0, as nothing was saved cut" : "its first cut dimension"};
    }

    const Checkpoint& source_;
    const Recipe& recipe_;
    const Mesh& mesh_;
    std::string_view even_cuts_for_;
    bool has_saved_axes_;
    bool source_is_whole_;
    LayoutPool pool_;
    LayoutMemo<Choice> defaults_;
    LayoutMemo<std::optional<std::string>> faults_;
};

} // namespace

void choose_layouts(Resolution& resolution, const Checkpoint& source, const Checkpoint& basis, const Recipe& recipe)
{
    LayoutRules rules(source, recipe, resolution.frame.mesh);
    Chooser chooser(basis, recipe, resolution.frame);
    std::size_t unplaced = 0;
    for (Draft& draft : resolution.drafts) {
        const LayoutRuleMatch match = rules.match(draft);
        // What was per-rank state has had its layout from its policy.
        if (!draft.leaf.type || draft.has_fixed_layout || draft.verdict == Verdict::Unused ||
            (draft.saved != nullptr && draft.saved->rank)) {
            continue;
        }
        Choice choice = chooser.choose(draft.leaf, draft.fusion, match);
        draft.leaf.layout = choice.layout;
        draft.reason = draft.reason.empty() ? std::move(choice.reason) : draft.reason;
        if (!choice.conflict.empty()) {
            draft.conflict(say("{}: {}", named(draft.leaf), choice.conflict));
        }
        unplaced += choice.loses_placement && draft.verdict == Verdict::Load ? 1 : 0;
    }
    rules.require_all_used();
    if (unplaced > 0) {
        resolution.notices.push_back(
            {Notice::Level::Note, say("{} on some ranks only, and will be on all; see {}",
                                      count_of(unplaced, "tensor was", "tensors were"), option_name("place"))});
    }
}

} // namespace shardscope
