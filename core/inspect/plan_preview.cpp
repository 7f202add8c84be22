#include "core/inspect/plan_preview.hpp"

#include "core/inspect/shard_map.hpp"
#include "core/model/text.hpp"
#include "core/run/plan_file.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace shardscope {
namespace {

std::vector<std::string> first_warnings(const std::vector<std::string>& warnings)
{
    constexpr std::size_t most = 5;
    std::vector<std::string> sentences;
    for (const std::string& warning : std::span(warnings).first(std::min(warnings.size(), most))) {
        sentences.push_back(printable(warning));
    }
    if (warnings.size() > most) {
        sentences.push_back("… and " + count_of(warnings.size() - most, "more warning"));
    }
    return sentences;
}

std::vector<NodeId> nodes_of_entries(const Outline& outline, const Plan& plan)
{
    std::vector<NodeId> node_of_leaf(outline.checkpoint().leaves.size());
    for (NodeId node = 0; node < outline.size(); ++node) {
        if (const auto& leaf = outline[node].leaf) {
            node_of_leaf[*leaf] = node;
        }
    }
    std::vector<NodeId> nodes;
    nodes.reserve(plan.entries.size());
    for (const PlanEntry& entry : plan.entries) {
        const bool is_known = entry.origin && entry.origin->source == 0 && entry.origin->leaf < node_of_leaf.size();
        nodes.push_back(is_known ? node_of_leaf[entry.origin->leaf] : root_node);
    }
    return nodes;
}

/// Conflicts come first, so that they are seen without scrolling.
std::vector<std::size_t> display_order(const Plan& plan, const std::vector<NodeId>& nodes)
{
    std::vector<std::size_t> order(plan.entries.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t entry) {
        return std::tuple(plan.entries[entry].verdict != Verdict::Conflict, nodes[entry] == root_node, nodes[entry]);
    });
    return order;
}

std::string layout_text(const Leaf* leaf)
{
    return leaf != nullptr && leaf->has_data() && leaf->type && leaf->damage.empty() ? describe_layout(*leaf) : "";
}

std::string meshes_text(const PlanPreview& preview)
{
    const Recipe& recipe = preview.plan.recipe;
    const Mesh& mesh = preview.plan.target.mesh;
    const Mesh& saved = preview.checkpoints.front()->mesh;
    if (recipe.mesh) {
        return "Reshards from " + describe(saved) + " to " + describe(mesh);
    }
    if (mesh.ranks() < (recipe.like.empty() ? saved : preview.checkpoints.back()->mesh).ranks()) {
        return "Writes whole tensors as " + preview.plan.target.format + ", from " + describe(saved);
    }
    return (recipe.like.empty() ? "Keeps the saved layout: " : "Takes the target's layout: ") + describe(mesh);
}

} // namespace

PlanPreview preview_plan(const Outline& outline, Plan plan, std::vector<SourcePtr> sources, const CheckLimits& limits)
{
    PlanPreview preview{.plan = std::move(plan), .sources = std::move(sources)};
    preview.checkpoints = checkpoints_of(preview.sources);
    preview.check = check_plan(preview.plan, preview.checkpoints, limits);
    preview.traffic = traffic_of(preview.plan, preview.checkpoints);
    preview.summary = summarize(preview.plan);
    preview.meshes = printable(meshes_text(preview));
    preview.warnings = first_warnings(preview.plan.warnings);
    preview.nodes = nodes_of_entries(outline, preview.plan);
    preview.order = display_order(preview.plan, preview.nodes);
    return preview;
}

std::optional<std::size_t> entry_to_show(const PlanPreview& preview, const Outline& outline, NodeId node)
{
    std::set<std::string_view> troubled;
    for (const Problem& problem : preview.check.problems) {
        if (problem.path) {
            troubled.insert(*problem.path);
        }
    }
    const auto interest = [&](std::size_t position) {
        const PlanEntry& entry = preview.plan.entries[position];
        return std::tuple(troubled.contains(entry.path), entry.bytes.written, entry.bytes.skipped);
    };
    std::optional<std::size_t> best;
    for (const std::size_t entry : preview.order) {
        if (preview.nodes[entry] >= node && preview.nodes[entry] < outline[node].end &&
            (!best || interest(entry) > interest(*best))) {
            best = entry;
        }
    }
    return best;
}

std::optional<std::size_t> entry_of(const Plan& plan, const Problem& problem)
{
    const auto entry =
        std::ranges::find_if(plan.entries, [&](const PlanEntry& each) { return each.path == problem.path; });
    return entry == plan.entries.end() ? std::nullopt : std::optional<std::size_t>(entry - plan.entries.begin());
}

PlanRowText plan_row_text(const PlanPreview& preview, const PlanEntry& entry)
{
    std::string layout = layout_text(entry.target ? &preview.plan.target.leaves[*entry.target] : nullptr);
    const std::string saved = layout_text(entry.origin ? readable_leaf(*entry.origin, preview.checkpoints) : nullptr);
    if (!layout.empty() && !saved.empty() && saved != layout) {
        layout = saved + " → " + layout;
    }
    return {.path = printable(entry.path),
            .verdict = std::string(name_of(entry.verdict)),
            .layout = printable(layout),
            .bytes_read = entry.bytes.read == 0 ? "" : format_bytes(entry.bytes.read),
            .reason = printable(entry.reason)};
}

} // namespace shardscope
