#include "core/cli/commands/listing.hpp"
#include "core/cli/output/text_table.hpp"
#include "core/families/summary.hpp"
#include "core/model/damage.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/bookkeeping.hpp"
#include "core/view/tree/row_text.hpp"
#include "core/view/wording.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace shardscope::cli {
namespace {

/// Beyond this depth the rows stop moving right, so that the output grows no faster than the tree.
constexpr std::size_t max_indent_levels = 40;

struct Row {
    NodeId node = root_node;
    std::string name;
    /// Whether the rows below it are left out.
    bool is_folded = false;
};

Checkpoint chosen_part(const Listing& listing)
{
    Checkpoint part{.format = listing.checkpoint.format, .mesh = listing.checkpoint.mesh};
    part.leaves.reserve(listing.leaves.size());
    for (const std::size_t position : listing.leaves) {
        part.leaves.push_back(listing.checkpoint.leaves[position]);
    }
    return part;
}

/// Bookkeeping is listed only if a pattern names it, or if something is asked of every leaf.
bool stays_folded(const Listing& listing, const Outline& outline, NodeId node)
{
    const std::string_view key = bookkeeping_key(outline, node);
    return !key.empty() && listing.sha256.empty() && !listing.with_shards &&
           outline[node].leaves < outline[root_node].leaves &&
           std::ranges::none_of(
               listing.patterns, [&](const std::string& text) { return text.find(key) != std::string::npos; });
}

std::vector<Row> tree_rows(const Listing& listing, const Outline& outline)
{
    std::vector<Row> rows;
    std::vector<std::size_t> depths(outline.size(), 0);
    for (NodeId node = root_node + 1; node < outline.size();
         node = rows.back().is_folded ? outline[node].end : node + 1) {
        const std::size_t levels = std::min(depths[outline[node].parent], max_indent_levels);
        depths[node] = levels + 1;
        rows.push_back({node, std::string(2 * levels, ' ') + outline[node].name, stays_folded(listing, outline, node)});
    }
    return rows;
}

std::vector<Row> flat_rows(const Outline& outline)
{
    std::vector<Row> rows(outline.checkpoint().leaves.size());
    for (NodeId node = root_node + 1; node < outline.size(); ++node) {
        if (const Leaf* leaf = outline.leaf(node)) {
            rows[*outline[node].leaf] = {node, leaf->path};
        }
    }
    return rows;
}

std::string note_on(const Leaf& leaf)
{
    if (!leaf.damage.empty()) {
        return (is_unsupported(leaf) ? "unsupported: " : "DAMAGED: ") + leaf.damage;
    }
    switch (leaf.kind) {
    case LeafKind::Value: return "= " + describe(leaf.value);
    case LeafKind::Placeholder: return "Placeholder";
    case LeafKind::Opaque: return "opaque";
    default: return leaf.tied_to ? "tied to " + *leaf.tied_to : "";
    }
}

std::vector<std::string> cells_of(const Listing& listing, const Outline& outline, const Row& row)
{
    const RowText text = row_text(outline, row.node);
    const Leaf* leaf = outline.leaf(row.node);
    if (leaf == nullptr) {
        const std::string held = count_of(outline[row.node].leaves, "leaf", "leaves") + "; name it to list them";
        return {row.name, "", "", text.size, text.layout, "", row.is_folded ? held : ""};
    }
    return {row.name,
            text.dtype,
            leaf->kind == LeafKind::Value ? "" : text.shape,
            text.size,
            leaf->rank ? describe_layout(*leaf) : text.layout,
            listing.sha256_of(listing.leaves[*outline[row.node].leaf]),
            note_on(*leaf)};
}

void print_heading(Output& out, const Checkpoint& checkpoint, const Outline& chosen)
{
    out.line(checkpoint.location);
    const bool partial = chosen[root_node].leaves < checkpoint.leaves.size();
    out.line(headline(chosen) + (partial ? " (of " + count_of(checkpoint.leaves.size(), "leaf", "leaves") + ")" : ""));
    if (const auto model = families::summarize_model(checkpoint)) {
        out.line("Model: " + model->line);
    }
    for (const auto& [key, value] : checkpoint.metadata) {
        out.line(fmt::format("Metadata: {} = {}", key, describe(value)));
    }
    for (const Notice& notice : notices_of(checkpoint)) {
        out.line(worded(notice, Face::CommandLine));
    }
    const OutlineNode& root = chosen[root_node];
    for (const auto& [state, count] :
         {std::pair("damaged", root.damaged - root.unsupported), std::pair("unsupported", root.unsupported)}) {
        if (count > 0) {
            out.line(fmt::format("Warning: {} {}; 'shardscope restore' with --skip saves the rest",
                                 count_of(count, "leaf is", "leaves are"), state));
        }
    }
    out << "\n";
}

} // namespace

void print_listing_text(Output& out, const Listing& listing)
{
    const Checkpoint part = chosen_part(listing);
    const Outline outline(part);
    print_heading(out, listing.checkpoint, outline);

    const std::vector<Row> rows = listing.flat ? flat_rows(outline) : tree_rows(listing, outline);
    Table table({{"NAME"}, {"TYPE"}, {"SHAPE"}, {"SIZE", true}, {"LAYOUT"}, {"SHA-256"}, {"NOTE"}});
    for (const Row& row : rows) {
        table.add(cells_of(listing, outline, row));
    }
    table.print(out, [&](std::size_t row) {
        const Leaf* leaf = outline.leaf(rows[row].node);
        if (leaf != nullptr && listing.shows_shards_of(*leaf)) {
            const std::size_t indent = std::min(rows[row].name.find_first_not_of(' '), 2 * max_indent_levels) + 4;
            for (const Shard& shard : shards_of(*leaf, part.mesh)) {
                out.line(fmt::format("{:{}}rank {}: {}", "", indent, shard.rank, describe(shard.box)));
            }
        }
    });
}

} // namespace shardscope::cli
