#include "core/session/node_actions.hpp"

#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/session/node_renames.hpp"
#include "core/view/tree/node_patterns.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace shardscope {
namespace {

using ActionKind = NodeAction::Kind;

struct EveryRepeat {
    /// Empty if the nodes lie in no repeat, or are already in all.
    std::vector<NodeId> nodes;
    std::string_view noun;
};

std::string_view noun_before_number(std::string_view before)
{
    constexpr auto nouns = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"expert", "expert"}, {"layer", "layer"}, {"block", "layer"}, {"blk", "layer"}, {".h.", "layer"}});
    const std::string text = '.' + lower_case(before);
    const auto* const found =
        std::ranges::find_if(nouns, [&](const auto& row) { return text.find(row.first) != std::string::npos; });
    return found != nouns.end() ? found->second : "repeat";
}

/// The nodes whose paths differ from one of `nodes` only in the outermost number that varies in the tree.
EveryRepeat every_repeat_of(const Outline& outline, const std::vector<NodeId>& nodes)
{
    const OutlineNode& first = outline[nodes.front()];
    const std::vector<std::string_view> parts = parted_at_numbers(first.path);
    std::size_t start = 0;
    for (std::size_t part = 0; part + 1 < parts.size(); part += 2) {
        start += parts[part].size();
        const std::string_view before = first.path.substr(0, start);
        const auto after_number = [&](NodeId node) {
            const std::string_view path = outline[node].path;
            return path.substr(std::min(path.find_first_not_of("0123456789", start), path.size()));
        };
        std::vector<std::string_view> ends(nodes.size());
        std::ranges::transform(nodes, ends.begin(), after_number);
        std::ranges::sort(ends);
        EveryRepeat every{.noun = noun_before_number(before)};
        bool varies = false;
        for (NodeId node = root_node + 1; node < outline.size(); ++node) {
            const OutlineNode& other = outline[node];
            if (other.kind != OutlineNode::Kind::Rank && other.needs_whole_match == first.needs_whole_match &&
                other.path.starts_with(before) && start + after_number(node).size() < other.path.size() &&
                std::ranges::binary_search(ends, after_number(node))) {
                every.nodes.push_back(node);
                varies = varies || other.path.substr(start, other.path.size() - start - after_number(node).size()) !=
                                       parts[part + 1];
            }
        }
        if (varies) {
            return every;
        }
        start += parts[part + 1].size();
    }
    return {};
}

/// No rule can name one rank's leaf apart from the others.
std::vector<NodeId> nameable(const Outline& outline, std::vector<NodeId> nodes)
{
    for (NodeId& node : nodes) {
        node = outline[node].kind == OutlineNode::Kind::Rank ? outline[node].parent : node;
    }
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    return nodes;
}

template <typename Test>
std::vector<NodeId> leaves_below(const Outline& outline, const std::vector<NodeId>& nodes, const Test& test)
{
    std::vector<NodeId> leaves;
    for (const NodeId top : nodes) {
        for (NodeId node = top; node < outline[top].end; ++node) {
            if (const Leaf* leaf = outline.leaf(node); leaf != nullptr && test(*leaf)) {
                leaves.push_back(node);
            }
        }
    }
    return leaves;
}

/// The tensors that have `dimension`, and that lie on the mesh.
std::vector<NodeId> tensors_with(const Outline& outline, const std::vector<NodeId>& nodes, std::size_t dimension)
{
    return leaves_below(outline, nodes, [&](const Leaf& leaf) {
        return leaf.kind == LeafKind::Tensor && leaf.type && !leaf.rank && leaf.type->shape.size() > dimension;
    });
}

/// The labels, axes and meshes among which a cut chooses.
std::vector<NodeAction> ways_to_cut(const Snapshot& state)
{
    const Mesh mesh = state.settings.mesh.value_or(state.maker.opened->outline.checkpoint().mesh);
    std::vector<NodeAction> ways;
    if (mesh.is_named() && (state.settings.mesh || mesh.ranks() > 1)) {
        for (const MeshAxis& axis : mesh.axes()) {
            ways.push_back({.label = printable(fmt::format("Over {} ({})", axis.name, axis.size)), .value = axis.name});
        }
        return ways;
    }
    for (const int ranks : mesh.ranks() > 1 ? std::vector{mesh.ranks()} : std::vector{2, 4, 8}) {
        ways.push_back({.label = "Over " + count_of(ranks, "rank"), .value = "ranks", .mesh = std::to_string(ranks)});
    }
    return ways;
}

void add_rule_actions(std::vector<NodeAction>& actions, const Snapshot& state, const std::vector<NodeId>& nodes,
                      const NodeAction& scope)
{
    const Outline& outline = state.maker.opened->outline;
    const auto add = [&](ActionKind kind, const char* submenu, NodeAction action) {
        action.kind = kind;
        action.in_every_repeat = scope.in_every_repeat;
        action.menus = scope.menus;
        if (submenu != nullptr) {
            action.menus.emplace_back(submenu);
        }
        actions.push_back(std::move(action));
    };
    const auto is_float = [](const Leaf& leaf) {
        return leaf.kind == LeafKind::Tensor && leaf.type && class_of(leaf.type->dtype) == DTypeClass::Float;
    };
    if (!leaves_below(outline, nodes, is_float).empty()) {
        for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float32}) {
            const std::string name(name_of(dtype));
            add(ActionKind::Cast, "Cast to", {.label = name, .value = name});
        }
    }
    if (const auto name = shared_name(outline, state.settings, nodes)) {
        add(ActionKind::Rename, nullptr, {.label = "Rename…", .value = printable(*name)});
    }
    const OutlineNode& first = outline[nodes.front()];
    if (nodes.size() == 1 && nodes.front() != root_node && first.kind == OutlineNode::Kind::Folder &&
        state.settings.root != first.path) {
        add(ActionKind::Root, nullptr, {.label = "Make root"});
    }
    const bool has_rows = !tensors_with(outline, nodes, 0).empty();
    const bool has_columns = !tensors_with(outline, nodes, 1).empty();
    for (const NodeAction& way : ways_to_cut(state)) {
        if (has_rows) {
            add(ActionKind::CutRows, "Cut by rows", way);
        }
        if (has_columns) {
            add(ActionKind::CutColumns, "Cut by columns", way);
        }
    }
    if (has_rows) {
        add(ActionKind::Replicate, nullptr, {.label = "Replicate"});
    }
}

/// A rule for the same pattern would only be overridden, so it goes.
template <typename Rule>
void put_last(std::vector<Rule>& rules, std::vector<std::string> patterns, Rule rule)
{
    std::vector<std::string> sorted = patterns;
    std::ranges::sort(sorted);
    std::erase_if(rules, [&](const Rule& old) { return std::ranges::binary_search(sorted, old.pattern); });
    for (std::string& pattern : patterns) {
        rule.pattern = std::move(pattern);
        rules.push_back(rule);
    }
}

void add_cut(Recipe& recipe, const Outline& outline, const std::vector<NodeId>& nodes, const NodeAction& action)
{
    const std::size_t dimension = action.kind == ActionKind::CutColumns ? 1 : 0;
    ShardRule rule;
    rule.axes.resize(dimension + 1);
    if (action.kind != ActionKind::Replicate) {
        rule.axes.back() = {action.value};
    }
    if (!action.mesh.empty()) {
        recipe.mesh = Mesh::parse(action.mesh);
    }
    // A rule for a whole folder would be a conflict for its biases, which have no columns.
    const std::vector<NodeId> tensors = tensors_with(outline, nodes, dimension);
    const bool all_fit =
        tensors.size() == leaves_below(outline, nodes, [](const Leaf& leaf) { return leaf.type.has_value(); }).size();
    put_last(recipe.shard_rules, patterns_for(outline, all_fit ? nodes : tensors), rule);
}

} // namespace

std::vector<NodeAction> node_actions(const Snapshot& state, const std::vector<NodeId>& nodes)
{
    const Outline& outline = state.maker.opened->outline;
    const std::vector<NodeId> own = nameable(outline, nodes);
    const EveryRepeat every = every_repeat_of(outline, own);
    std::vector<NodeAction> actions;
    for (const auto& [kind, verb, done] : {std::tuple(ActionKind::Untick, "Untick", Tick::Placeholder),
                                           std::tuple(ActionKind::Tick, "Tick", Tick::Restored)}) {
        const Tick wanted = done;
        if (std::ranges::any_of(every.nodes, [&](NodeId node) { return state.selection->tick(node) != wanted; })) {
            actions.push_back(
                {.kind = kind, .label = fmt::format("{} in every {}", verb, every.noun), .in_every_repeat = true});
        }
    }
    add_rule_actions(actions, state, own, {});
    if (every.nodes.size() > own.size()) {
        add_rule_actions(actions, state, every.nodes,
                         {.menus = {fmt::format("In every {}", every.noun)}, .in_every_repeat = true});
    }
    return actions;
}

Choices after_action(const Snapshot& state, const std::vector<NodeId>& nodes, const NodeAction& action,
                     std::string_view new_name)
{
    const Outline& outline = state.maker.opened->outline;
    const std::vector<NodeId> own = nameable(outline, nodes);
    const std::vector<NodeId> scope = action.in_every_repeat ? every_repeat_of(outline, own).nodes : own;
    Choices choices{state.selection->skipped(), state.settings};
    switch (action.kind) {
    case ActionKind::Untick:
    case ActionKind::Tick:
        for (const NodeId node :
             leaves_below(outline, scope, [](const Leaf& leaf) { return leaf.kind != LeafKind::Placeholder; })) {
            choices.skipped[*outline[node].leaf] = action.kind == ActionKind::Untick;
        }
        break;
    case ActionKind::Cast: {
        Recipe alone;
        apply_option(alone, "dtype", action.value);
        put_last(choices.settings.casts, patterns_for(outline, scope), alone.casts.front());
        break;
    }
    case ActionKind::Rename: add_rename(choices.settings, outline, scope, new_name); break;
    case ActionKind::Root: set_root(choices.settings, outline[scope.front()].path); break;
    case ActionKind::CutRows:
    case ActionKind::CutColumns:
    case ActionKind::Replicate: add_cut(choices.settings, outline, scope, action); break;
    }
    return choices;
}

} // namespace shardscope
