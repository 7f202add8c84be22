#include "core/inspect/plan_preview.hpp"

#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/recipe_options.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace shardscope {
namespace {

constexpr std::size_t most_sentences = 3;

template <typename Item, typename Sentence>
std::vector<std::string> first_few(const std::vector<Item>& items, std::string_view noun, Sentence sentence)
{
    std::vector<std::string> sentences;
    for (const Item& item : std::span(items).first(std::min(items.size(), most_sentences))) {
        sentences.push_back(printable(std::invoke(sentence, item)));
    }
    if (items.size() > most_sentences) {
        sentences.push_back("… and " + count_of(items.size() - most_sentences, noun));
    }
    return sentences;
}

/// Conflicts come first, so that they are seen without scrolling.
std::vector<std::size_t> display_order(const Outline& outline, const Plan& plan)
{
    std::vector<NodeId> node_of_leaf(outline.checkpoint().leaves.size());
    for (NodeId node = 0; node < outline.size(); ++node) {
        if (const auto& leaf = outline[node].leaf) {
            node_of_leaf[*leaf] = node;
        }
    }
    std::vector<std::size_t> order(plan.entries.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t position) {
        const PlanEntry& entry = plan.entries[position];
        return std::pair(entry.verdict != Verdict::Conflict,
                         entry.origin ? node_of_leaf[entry.origin->leaf] : outline.size());
    });
    return order;
}

std::string layout_text(const Leaf& leaf)
{
    return leaf.has_data() && leaf.type && leaf.damage.empty() ? describe_layout(leaf) : "";
}

} // namespace

PlanPreview preview_plan(const Outline& outline, const Recipe& recipe)
{
    PlanPreview preview{.plan = make_plan(outline.checkpoint(), recipe)};
    const std::string saved = describe(outline.checkpoint().mesh);
    preview.summary = summarize(preview.plan);
    preview.meshes = printable(recipe.mesh ? "Reshards from " + saved + " to " + describe(*recipe.mesh)
                                           : "Keeps the saved layout: " + saved);
    preview.problems = first_few(preview.plan.problems, "more problem", &Problem::message);
    preview.warnings = first_few(preview.plan.warnings, "more warning", std::identity{});
    preview.order = display_order(outline, preview.plan);
    return preview;
}

PlanRowText plan_row_text(const Checkpoint& source, const Plan& plan, const PlanEntry& entry)
{
    std::string layout = entry.target ? layout_text(plan.target.leaves[*entry.target]) : "";
    if (entry.origin && !layout.empty()) {
        const std::string saved = layout_text(source.leaves[entry.origin->leaf]);
        if (saved != layout) {
            layout = saved + " → " + layout;
        }
    }
    return {.path = printable(entry.path),
            .verdict = std::string(name_of(entry.verdict)),
            .layout = printable(layout),
            .bytes_read = entry.bytes.read == 0 ? "" : format_bytes(entry.bytes.read),
            .reason = printable(entry.reason)};
}

ReshardFields reshard_fields(const Recipe& recipe)
{
    std::vector<std::string> rules;
    for (const OptionValue& option : options_of({.shard_rules = recipe.shard_rules})) {
        rules.push_back(option.value);
    }
    return {.mesh = recipe.mesh ? recipe.mesh->to_string() : "",
            .rules = join(rules, "\n"),
            .cut = recipe.cut ? std::string(name_of(*recipe.cut)) : ""};
}

Recipe with_reshard_fields(Recipe recipe, const ReshardFields& fields)
{
    if (trim(fields.mesh).empty()) {
        throw Error(ErrorKind::Usage, "Give a number of ranks, such as 4, or a mesh, such as dp=4,tp=2");
    }
    recipe.mesh = Mesh::parse(trim(fields.mesh));
    recipe.shard_rules.clear();
    for (const std::string_view line : split(fields.rules, '\n')) {
        if (!trim(line).empty()) {
            apply_option(recipe, "shard", trim(line));
        }
    }
    recipe.cut.reset();
    if (!fields.cut.empty()) {
        apply_option(recipe, "cut", fields.cut);
    }
    return recipe;
}

Recipe with_saved_layout(Recipe recipe)
{
    if (recipe.mesh) {
        recipe.mesh.reset();
        recipe.shard_rules.clear();
        recipe.cut.reset();
    }
    return recipe;
}

} // namespace shardscope
