#include "core/plan/layout_choice.hpp"

#include "core/model/fail.hpp"

#include <algorithm>

namespace shardscope {
namespace {

std::vector<std::string> patterns_of(const std::vector<ShardRule>& rules)
{
    std::vector<std::string> patterns(rules.size());
    std::ranges::transform(rules, patterns.begin(), &ShardRule::pattern);
    return patterns;
}

/// The first dimension that is really in pieces, or else the first that an axis of size 1 is named for.
std::size_t first_cut_dimension(const Layout& layout, const Mesh& mesh, const std::vector<std::size_t>& cut)
{
    const auto is_wide = [&](const std::string& axis) { return mesh.axes()[*mesh.find(axis)].size > 1; };
    const auto found = std::ranges::find_if(cut, [&](std::size_t d) {
        return layout.is_listed() || std::ranges::any_of(layout.dimensions[d].axes, is_wide);
    });
    return found != cut.end() ? *found : cut.front();
}

/// As cut_dimensions, but a replicated tensor is not cut just because every rank lists it in chunks.
std::vector<std::size_t> divided_dimensions(const Leaf& leaf, const Mesh& mesh)
{
    const Shape& shape = leaf.type->shape;
    if (leaf.layout->is_listed() && leaf.damage.empty() && mesh.ranks() > 1 &&
        leaf.layout->listed.size() == distinct_shards(*leaf.layout, mesh, shape).size() * mesh.ranks() &&
        std::ranges::none_of(leaf.layout->listed, [](const Shard& shard) { return shard.box.empty(); })) {
        return {};
    }
    return cut_dimensions(*leaf.layout, shape);
}

} // namespace

LayoutChooser::LayoutChooser(const Checkpoint& source, const Recipe& recipe)
    : source_(source), recipe_(recipe), mesh_(recipe.mesh.value_or(source.mesh)),
      rules_(patterns_of(recipe.shard_rules))
{
    for (const ShardRule& rule : recipe.shard_rules) {
        for (const auto& axes : rule.axes) {
            for (const std::string& axis : axes) {
                if (!mesh_.find(axis)) {
                    fail(ErrorKind::Usage, "the --shard rule for '{}' names the axis '{}', but {}", rule.pattern, axis,
                         mesh_.is_named() ? fmt::format("the mesh is {}", mesh_.to_string())
                                          : "there is no mesh; give one with --mesh");
                }
            }
        }
    }
    has_saved_axes_ = source.mesh.is_named() && std::ranges::all_of(source.mesh.axes(), [&](const MeshAxis& axis) {
                          return mesh_.find(axis.name).has_value();
                      });
    source_is_whole_ = std::ranges::all_of(source.leaves, [&](const Leaf& leaf) {
        return !leaf.type || leaf.rank || divided_dimensions(leaf, source.mesh).empty();
    });
}

LayoutChoice LayoutChooser::choose(const Leaf& leaf)
{
    const auto rule = rules_.last_match(leaf.path);
    if (leaf.rank) {
        LayoutChoice choice{leaf.layout, "per-rank state"};
        if (mesh_.ranks() != source_.mesh.ranks()) {
            choice.conflict = fmt::format("it is per-rank state, and the world changes from {} to {} ranks; skip it",
                                          source_.mesh.ranks(), mesh_.ranks());
        }
        return choice;
    }
    if (!leaf.type) {
        return {};
    }
    const Shape& shape = leaf.type->shape;
    if (!recipe_.mesh && !rule && (!recipe_.cut || leaf.layout->is_listed())) {
        return {leaf.layout, "as saved"};
    }
    if (shape.empty() || !leaf.opaque_type.empty()) {
        return {replicated_layout(), shape.empty() ? "a scalar is replicated" : "opaque data is not cut"};
    }
    LayoutChoice choice = rule ? LayoutChoice{over(recipe_.shard_rules[*rule].axes),
                                              fmt::format("by the rule for '{}'", recipe_.shard_rules[*rule].pattern)}
                               : defaults_.get(leaf.layout, shape, [&] { return by_default(leaf); });
    if (const auto& fault =
            faults_.get(choice.layout, shape, [&] { return layout_fault(*choice.layout, mesh_, shape); })) {
        choice.conflict = fmt::format("{} does not fit the mesh {}: {}; change the mesh, --shard or --cut",
                                      describe(*leaf.type), mesh_.to_string(), *fault);
        choice.layout = replicated_layout();
    }
    return choice;
}

LayoutChoice LayoutChooser::by_default(const Leaf& leaf)
{
    const Layout& saved = *leaf.layout;
    const auto cut = divided_dimensions(leaf, source_.mesh);
    if ((has_saved_axes_ || !recipe_.mesh) && !saved.is_listed()) {
        Layout kept{saved.dimensions, recipe_.cut.value_or(recipe_.mesh ? CutRule::Ceiling : saved.cut)};
        if (mesh_ == source_.mesh) {
            kept.ranks = saved.ranks;
        }
        return {cut.empty() && kept.ranks.empty() ? replicated_layout() : pool_.intern(std::move(kept)),
                "keeps its axes"};
    }
    const bool has_one_axis = mesh_.axes().size() == 1;
    if (cut.empty() && !(has_one_axis && source_is_whole_)) {
        return {replicated_layout(), "was saved whole"};
    }
    if (!has_one_axis) {
        return {.conflict = fmt::format(
                    "it was saved cut ({}), and nothing says how to cut it on the mesh {}; add a --shard rule for it",
                    describe(saved, leaf.type->shape), mesh_.to_string())};
    }
    const std::size_t dimension = cut.empty() ? 0 : first_cut_dimension(saved, source_.mesh, cut);
    Layout layout{std::vector<DimensionCut>(dimension + 1), recipe_.cut.value_or(CutRule::Ceiling)};
    layout.dimensions.back() = {{mesh_.axes().front().name},
                                dimension < saved.dimensions.size() ? saved.dimensions[dimension].fused_parts
                                                                    : Shape{}};
    return {pool_.intern(std::move(layout)),
            cut.empty() ? "dimension 0, as nothing was saved cut" : "its first cut dimension"};
}

LayoutPtr LayoutChooser::over(const std::vector<std::vector<std::string>>& axes)
{
    Layout layout = *layout_over(axes, recipe_.cut.value_or(CutRule::Ceiling));
    while (!layout.dimensions.empty() && layout.dimensions.back().axes.empty()) {
        layout.dimensions.pop_back();
    }
    return layout.dimensions.empty() ? replicated_layout() : pool_.intern(std::move(layout));
}

} // namespace shardscope
