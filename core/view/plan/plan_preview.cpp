#include "core/view/plan/plan_preview.hpp"

#include "core/model/damage.hpp"
#include "core/model/text.hpp"
#include "core/plan/computation.hpp"
#include "core/plan/messages.hpp"
#include "core/run/addresses.hpp"
#include "core/storage/address_text.hpp"
#include "core/storage/files.hpp"
#include "core/view/plan/fix_wording.hpp"
#include "core/view/plan/shard_map.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace shardscope {
namespace {

std::vector<std::string> remarks_on(const PlanPreview& preview)
{
    constexpr std::size_t most = 5;
    const auto is_note = [](const Notice& notice) { return notice.level == Notice::Level::Note; };
    std::vector<Notice> notices = preview.notices();
    // The first source's notes are shown with its tree.
    const auto first_end = notices.begin() + std::ssize(notices_of(*preview.checkpoints().front()));
    notices.erase(std::remove_if(notices.begin(), first_end, is_note), first_end);
    std::ranges::stable_sort(notices, {}, is_note);
    std::vector<std::string> remarks;
    for (const Notice& notice : std::span(notices).first(std::min(notices.size(), most))) {
        remarks.push_back(worded(notice, preview.face, preview.plan().recipe));
    }
    if (notices.size() > most) {
        remarks.push_back("… and " + count_of(notices.size() - most, "more notice"));
    }
    return remarks;
}

std::vector<NodeId> nodes_of_entries(const Outline& outline, const Plan& plan, const Checkpoint& source)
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
        auto leaf = entry.origin && entry.origin->source == 0 ? std::optional(entry.origin->leaf) : std::nullopt;
        if (leaf && source.computed) {
            leaf = *leaf < source.leaves.size() ? source.computed->results[*leaf].opened : std::nullopt;
        }
        nodes.push_back(leaf && *leaf < node_of_leaf.size() ? node_of_leaf[*leaf] : root_node);
    }
    return nodes;
}

/// Conflicts and missing leaves come first, so that they are seen without scrolling.
std::vector<std::size_t> display_order(const Plan& plan, const std::vector<NodeId>& nodes)
{
    std::vector<std::size_t> order(plan.entries.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t entry) {
        const Verdict verdict = plan.entries[entry].verdict;
        return std::tuple(verdict != Verdict::Conflict, verdict != Verdict::Missing, verdict == Verdict::Unused,
                          nodes[entry] == root_node, nodes[entry]);
    });
    return order;
}

std::string layout_text(const Leaf* leaf)
{
    return leaf != nullptr && leaf->has_data() && leaf->type && leaf->damage.empty() ? describe_layout(*leaf) : "";
}

std::string meshes_text(const PlanPreview& preview)
{
    const Recipe& recipe = preview.plan().recipe;
    const Mesh& mesh = preview.plan().target.mesh;
    const Mesh& saved = preview.checkpoints().front()->mesh;
    if (recipe.mesh) {
        return "Reshards from " + describe(saved) + " to " + describe(mesh);
    }
    if (mesh.ranks() < (recipe.like.empty() ? saved : preview.checkpoints().back()->mesh).ranks()) {
        return "Writes whole tensors as " + preview.plan().target.format + ", from " + describe(saved);
    }
    return (recipe.like.empty() ? "Keeps the saved layout: " : "Takes the target's layout: ") + describe(mesh);
}

/// File names, or whole locations where two have the same.
std::vector<std::string> names_of(const std::vector<const Checkpoint*>& sources)
{
    std::vector<std::string> names;
    names.reserve(sources.size());
    for (const Checkpoint* source : sources) {
        names.push_back(source->location.empty() ? "memory" : familiar_name(source->location));
    }
    std::vector<std::string> distinct = names;
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (std::ranges::count(names, names[i]) > 1) {
            distinct[i] = sources[i]->location;
        }
    }
    return distinct;
}

std::string origin_text(const PlanPreview& preview, const PlanEntry& entry)
{
    if (!entry.origin || entry.origin->source >= preview.checkpoints().size() ||
        entry.origin->leaf >= preview.checkpoints()[entry.origin->source]->leaves.size()) {
        return entry.verdict == Verdict::Consumed || entry.verdict == Verdict::Unused ? "" : "no source";
    }
    std::set<LeafRef> others;
    for (const Piece& piece : entry.pieces) {
        if (!piece.is_fill && piece.origin != *entry.origin) {
            others.insert(piece.origin);
        }
    }
    const auto [source, leaf] = *entry.origin;
    return preview.source_names[source] + ": " + preview.checkpoints()[source]->leaves[leaf].path +
           (others.empty() ? "" : " and " + count_of(others.size(), "other"));
}

std::string reason_text(const PlanPreview& preview, const PlanEntry& entry)
{
    if (entry.verdict == Verdict::Missing) {
        return "only in the target";
    }
    if (const auto problem = preview.first_problems.find(entry.path);
        entry.verdict == Verdict::Conflict && problem != preview.first_problems.end()) {
        return preview.text_of(preview.check().problems[problem->second]);
    }
    return entry.reason_without_source.value_or(entry.reason);
}

} // namespace

std::string PlanPreview::text_of(const Problem& problem) const
{
    return worded_beside_fixes(details_of(problem), face, plan().recipe);
}

void PlanPreview::set_destination(const Location& destination, bool may_overwrite)
{
    overwrite = may_overwrite;
    account_for_files(destination, overwrite);
    remarks = remarks_on(*this);
    if (destination.store().is_distant()) {
        summary = summarize(*this, destination);
    }
    if (overwrite && !destination.empty() && examine(destination)) {
        remarks.insert(remarks.begin(),
                       printable("Warning: the checkpoint at " + destination.absolute().text() + " will be replaced"));
    }
}

PlanPreview preview_plan(const Outline& outline, PreparedPlan prepared, Face face)
{
    PlanPreview preview{std::move(prepared), face};
    preview.traffic = traffic_of(preview.plan(), preview.checkpoints());
    preview.summary = summarize(preview, {});
    preview.meshes = printable(meshes_text(preview));
    preview.remarks = remarks_on(preview);
    preview.nodes = nodes_of_entries(outline, preview.plan(), *preview.checkpoints().front());
    preview.order = display_order(preview.plan(), preview.nodes);
    preview.source_names = names_of(preview.checkpoints());
    for (std::size_t i = 0; i < preview.check().problems.size(); ++i) {
        if (const auto& path = preview.check().problems[i].path) {
            preview.first_problems.emplace(*path, i);
        }
    }
    return preview;
}

std::optional<std::size_t> entry_to_show(const PlanPreview& preview, const Outline& outline, NodeId node)
{
    const auto interest = [&](std::size_t position) {
        const PlanEntry& entry = preview.plan().entries[position];
        return std::tuple(preview.first_problems.contains(entry.path), entry.bytes.written, entry.bytes.skipped);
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

std::vector<Problem> problems_within(const PlanPreview& preview, const TensorMaps& maps)
{
    std::vector<Problem> problems;
    std::ranges::copy_if(preview.check().problems, std::back_inserter(problems), [&](const Problem& each) {
        return each.path == preview.plan().entries[maps.entry].path && each.box &&
               each.box->lies_within(maps.wanted.shape);
    });
    return problems;
}

PlanRowText plan_row_text(const PlanPreview& preview, const PlanEntry& entry)
{
    std::string layout = layout_text(entry.target ? &preview.plan().target.leaves[*entry.target] : nullptr);
    const std::string saved = layout_text(entry.origin ? readable_leaf(*entry.origin, preview.checkpoints()) : nullptr);
    if (!layout.empty() && !saved.empty() && saved != layout) {
        layout = saved + " → " + layout;
    }
    return {.path = printable(entry.path),
            .verdict = std::string(name_of(entry.verdict)),
            .origin = printable(origin_text(preview, entry)),
            .layout = printable(layout),
            .bytes_read = entry.bytes.read == 0 ? "" : format_bytes(entry.bytes.read),
            .reason = printable(reason_text(preview, entry))};
}

} // namespace shardscope
