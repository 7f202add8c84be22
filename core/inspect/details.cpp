#include "core/inspect/details.hpp"

#include "core/inspect/row_text.hpp"
#include "core/model/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace shardscope {
namespace {

constexpr std::size_t most_facts = 64;
constexpr std::size_t longest_value = 600;

std::string describe_state(const Outline& outline, const Selection& selection, NodeId node)
{
    const Leaf* leaf = outline.leaf(node);
    if (leaf != nullptr && leaf->kind == LeafKind::Placeholder) {
        return "Saved as a Placeholder: this checkpoint has no data for it";
    }
    switch (selection.tick(node)) {
    case Tick::Restored: return "Restored";
    case Tick::Placeholder: return "Placeholder: its data is neither read nor written";
    case Tick::Mixed: break;
    }
    return "Restored, but for " + count_of(selection.placeholders(node), "Placeholder");
}

void add_leaf_facts(DetailSection& section, const Leaf& leaf, const RowText& row)
{
    const bool is_value = leaf.kind == LeafKind::Value;
    section.facts.insert(section.facts.end(),
                         {{"Damage", leaf.damage},
                          {"Kind", std::string(name_of(leaf.kind))},
                          {is_value ? "Type" : "dtype", row.dtype},
                          {is_value ? "Value" : "Shape", is_value ? describe(leaf.value, longest_value) : row.shape},
                          {"Layout", row.layout},
                          {"Tied to", leaf.tied_to.value_or("")}});
}

/// The leaves that name `leaf` as the first of their set.
std::string tied_followers(const Checkpoint& checkpoint, const Leaf& leaf)
{
    constexpr std::size_t most_named = 8;
    std::vector<std::string> paths;
    std::size_t count = 0;
    for (const Leaf& other : checkpoint.leaves) {
        if (other.tied_to == leaf.path && other.rank == leaf.rank) {
            ++count;
            if (count <= most_named) {
                paths.push_back(other.path);
            }
        }
    }
    return join(paths, ", ") + (count > most_named ? fmt::format(" and {} more", count - most_named) : "");
}

DetailSection node_section(const Outline& outline, const Selection& selection, NodeId node)
{
    const OutlineNode& sums = outline[node];
    DetailSection section{.title = node == root_node ? "Whole tree" : std::string(sums.path),
                          .facts = {{"State", describe_state(outline, selection, node)}}};
    if (const Leaf* leaf = outline.leaf(node)) {
        add_leaf_facts(section, *leaf, row_text(outline, node));
        section.facts.emplace_back("Shared with", tied_followers(outline.checkpoint(), *leaf));
    } else {
        section.facts.emplace_back("Holds", count_of(sums.leaves, "leaf", "leaves"));
        section.facts.emplace_back("Damaged", sums.damaged == 0 ? "" : count_of(sums.damaged, "leaf", "leaves"));
    }
    if (sums.size_bytes != 0) {
        const double share = static_cast<double>(sums.size_bytes) / static_cast<double>(outline[root_node].size_bytes);
        section.facts.emplace_back("Count", count_of(sums.elements, "parameter"));
        section.facts.emplace_back("Size",
                                   fmt::format("{}, {:.1f}% of the whole", format_bytes(sums.size_bytes), 100 * share));
    }
    return section;
}

DetailSection dtype_section(const Outline& outline, NodeId folder)
{
    std::map<DType, std::pair<std::size_t, std::uint64_t>> sums;
    for (NodeId node = folder + 1; node < outline[folder].end; ++node) {
        const Leaf* leaf = outline.leaf(node);
        if (leaf != nullptr && leaf->kind == LeafKind::Tensor && leaf->type) {
            auto& [tensors, size_bytes] = sums[leaf->type->dtype];
            ++tensors;
            size_bytes += outline[node].size_bytes;
        }
    }
    DetailSection section{.title = "By dtype"};
    for (const auto& [dtype, sum] : sums) {
        section.facts.emplace_back(name_of(dtype), count_of(sum.first, "tensor") + ", " + format_bytes(sum.second));
    }
    return section;
}

DetailSection shard_section(const Leaf& leaf, const Mesh& mesh)
{
    DetailSection section{.title = "Shards"};
    if (!leaf.has_data() || !leaf.type || !leaf.damage.empty() || *leaf.layout == Layout{}) {
        return section;
    }
    const std::vector<Shard> shards = shards_of(leaf, mesh);
    for (const Shard& shard : std::span(shards).first(std::min(shards.size(), most_facts))) {
        section.facts.emplace_back(fmt::format("rank {}", shard.rank), describe(shard.box));
    }
    if (shards.size() > most_facts) {
        section.facts.emplace_back("…", count_of(shards.size() - most_facts, "more shard"));
    }
    return section;
}

DetailSection checkpoint_section(const Checkpoint& checkpoint)
{
    DetailSection section{.title = "Checkpoint",
                          .facts = {{"Location", checkpoint.location},
                                    {"Format", checkpoint.format},
                                    {"Mesh", describe(checkpoint.mesh)},
                                    {"Checksums", checkpoint.has_checksums ? "stored" : "none in this format"}}};
    for (const std::string& note : checkpoint.notes) {
        section.facts.emplace_back("Note", note);
    }
    return section;
}

DetailSection metadata_section(const Checkpoint& checkpoint)
{
    DetailSection section{.title = "File metadata"};
    const std::size_t count = checkpoint.metadata.size();
    for (const auto& [key, value] : std::span(checkpoint.metadata).first(std::min(count, most_facts))) {
        section.facts.emplace_back(key, describe(value, longest_value));
    }
    if (count > most_facts) {
        section.facts.emplace_back("…", count_of(count - most_facts, "more key"));
    }
    return section;
}

} // namespace

std::vector<DetailSection> details_of(const Outline& outline, const Selection& selection, NodeId node)
{
    const Checkpoint& checkpoint = outline.checkpoint();
    const Leaf* leaf = outline.leaf(node);
    std::vector<DetailSection> sections{node_section(outline, selection, node),
                                        leaf != nullptr ? shard_section(*leaf, checkpoint.mesh)
                                                        : dtype_section(outline, node),
                                        checkpoint_section(checkpoint), metadata_section(checkpoint)};
    for (DetailSection& section : sections) {
        section.title = printable(section.title);
        std::erase_if(section.facts, [](const auto& fact) { return fact.second.empty(); });
        for (auto& [label, text] : section.facts) {
            label = printable(label);
            text = printable(text);
        }
    }
    std::erase_if(sections, [](const DetailSection& section) { return section.facts.empty(); });
    return sections;
}

} // namespace shardscope
