#include "core/plan/resolve/layout_rules.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/resolve/draft.hpp"
#include "core/plan/resolve/moments.hpp"
#include "core/plan/spelling/layout_presets.hpp"

#include <algorithm>

namespace shardscope {
namespace {

std::size_t require_axis(const Mesh& mesh, const std::string& axis, const char* option, const std::string& pattern)
{
    const auto found = mesh.find(axis);
    if (!found) {
        fail(ErrorKind::Usage, "the {} rule for '{}' names the axis '{}', but {}", option_name(option), pattern, axis,
             mesh.is_named() ? say("the mesh is {}", mesh.to_string())
                             : say("there is no mesh; give one with {}", remedy("mesh")));
    }
    return *found;
}

std::vector<ShardRule> all_preset_rules(const Recipe& recipe, const Mesh& mesh)
{
    std::vector<ShardRule> rules;
    for (const std::string& name : recipe.presets) {
        std::ranges::move(preset_rules(name, mesh), std::back_inserter(rules));
    }
    return rules;
}

std::vector<int> ranks_of(const PlaceRule& rule, const Mesh& mesh)
{
    const auto axis =
        rule.axis.empty() ? std::nullopt : std::optional(require_axis(mesh, rule.axis, "place", rule.pattern));
    const int size = axis ? mesh.axes()[*axis].size : mesh.ranks();
    if (rule.positions.empty() || rule.positions.front() < 0 || rule.positions.back() >= size) {
        fail(ErrorKind::Usage, "the {} rule for '{}' names a position outside {}, which has 0 to {}",
             option_name("place"), rule.pattern, axis ? fmt::format("the axis '{}'", rule.axis) : "the new world",
             size - 1);
    }
    if (!axis) {
        return rule.positions;
    }
    std::vector<int> ranks;
    for (int rank = 0; rank < mesh.ranks(); ++rank) {
        if (std::ranges::binary_search(rule.positions, mesh.coordinate(rank, *axis))) {
            ranks.push_back(rank);
        }
    }
    return ranks;
}

} // namespace

LayoutRules::LayoutRules(const Checkpoint& source, const Recipe& recipe, const Mesh& mesh)
    : source_(source), recipe_(recipe), preset_rules_(all_preset_rules(recipe, mesh)),
      presets_(patterns_of(preset_rules_)), shards_(patterns_of(recipe.shard_rules)),
      places_(patterns_of(recipe.place_rules))
{
    for (const ShardRule& rule : recipe.shard_rules) {
        for (const auto& axes : rule.axes) {
            for (const std::string& axis : axes) {
                require_axis(mesh, axis, "shard", rule.pattern);
            }
        }
    }
    for (const PlaceRule& rule : recipe.place_rules) {
        placed_ranks_.push_back(ranks_of(rule, mesh));
    }
    std::map<std::size_t, std::pair<std::vector<std::string>, std::vector<const FusedRule*>>> fused;
    for (const FusedRule& rule : recipe.fused_rules) {
        fused[rule.dimension].first.push_back(rule.pattern);
        fused[rule.dimension].second.push_back(&rule);
    }
    for (const auto& [dimension, rules] : fused) {
        fused_.try_emplace(dimension, PatternList(rules.first), rules.second);
    }
    if (!preset_rules_.empty() || !recipe.shard_rules.empty() || !placed_ranks_.empty() || !fused_.empty()) {
        parameters_ = parameters_of_moments(source);
    }
}

LayoutRuleMatch LayoutRules::match(const Draft& draft)
{
    const bool may_follow = !parameters_.empty() && draft.origin && draft.origin->source == 0;
    const Leaf* const parameter =
        may_follow && parameters_[draft.origin->leaf] ? &source_.leaves[*parameters_[draft.origin->leaf]] : nullptr;
    LayoutRuleMatch match;
    const auto last_of = [&](PatternList& patterns) {
        const auto own = draft.last_match(patterns);
        const auto followed = parameter != nullptr ? patterns.last_match(parameter->path) : std::nullopt;
        match.follows = followed > own ? parameter : match.follows;
        return std::max(own, followed);
    };
    if (const auto rule = last_of(shards_)) {
        match.shard = &recipe_.shard_rules[*rule];
    }
    if (const auto rule = parameter != nullptr ? presets_.last_match(parameter->path) : draft.last_match(presets_)) {
        preset_cuts_ = preset_cuts_ ||
                       std::ranges::any_of(preset_rules_[*rule].axes, [](const auto& axes) { return !axes.empty(); });
        if (match.shard == nullptr) {
            match = {.shard = &preset_rules_[*rule], .follows = parameter};
        }
    }
    if (const auto rule = last_of(places_)) {
        match.ranks = &placed_ranks_[*rule];
    }
    for (auto& [dimension, rules] : fused_) {
        if (const auto rule = last_of(rules.first)) {
            match.fused[dimension] = rules.second[*rule];
        }
    }
    return match;
}

void LayoutRules::require_all_used() const
{
    shards_.require_all_matched(source_);
    places_.require_all_matched(source_);
    for (const auto& [dimension, rules] : fused_) {
        rules.first.require_all_matched(source_);
    }
    if (!recipe_.presets.empty() && !preset_cuts_) {
        fail(ErrorKind::Usage, "{}: the preset '{}' knows none of its names; write {} rules instead",
             file_name(source_.location), join(recipe_.presets, "', '"), option_name("shard"));
    }
}

} // namespace shardscope
