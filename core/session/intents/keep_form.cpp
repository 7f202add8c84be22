#include "core/model/format_traits.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/session/intents/draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace shardscope {
namespace {

/// More than these are chosen in the tree.
constexpr std::size_t most_parts = 12;

/// The children of the first node that has several.
std::vector<NodeId> parts_of(const Outline& outline)
{
    std::vector<NodeId> parts{root_node};
    while (parts.size() == 1 && outline[parts.front()].kind == OutlineNode::Kind::Folder) {
        const NodeId folder = parts.front();
        parts.clear();
        for (NodeId child = folder + 1; child < outline[folder].end; child = outline[child].end) {
            parts.push_back(child);
        }
    }
    return parts;
}

} // namespace

void ask_keep(IntentDraft& draft)
{
    const Outline& outline = draft.opened.outline;
    const std::vector<NodeId> parts = parts_of(outline);
    if (parts.size() < 2) {
        draft.form.obstacle = "This checkpoint has no parts to choose between.";
        return;
    }
    draft.take_choices(false);
    Recipe& recipe = draft.form.recipe;
    const bool has_ticks = !recipe.marks.empty();
    const Selection start = has_ticks ? *draft.state.selection : Selection(outline);
    std::vector<bool> skipped = start.skipped();
    skipped.resize(draft.checkpoint.leaves.size());
    const bool is_listed = parts.size() <= most_parts;
    for (const NodeId part : is_listed ? parts : std::vector<NodeId>()) {
        const OutlineNode& node = outline[part];
        const Tick ticked = start.tick(part);
        // A row's name runs on through folders that have one child.
        std::string name = node.name.substr(0, node.name.find('/'));
        name += draft.form.field_for("keep_" + name) == nullptr ? "" : fmt::format(" ({})", part);
        const std::string label =
            fmt::format("{} · {}{}", name, format_bytes(node.size_bytes), ticked == Tick::Mixed ? " (in part)" : "");
        const bool keeps = draft.tick("keep_" + name, "Keep", label, ticked != Tick::Placeholder);
        for (NodeId below = part; below < node.end && (!keeps || ticked == Tick::Placeholder); ++below) {
            if (const auto leaf = outline[below].leaf) {
                skipped[*leaf] = !keeps;
            }
        }
    }
    draft.note(is_listed ? "For a finer choice, untick rows in the tree first." : "Untick rows in the tree to choose.");
    if (std::ranges::count(skipped, false) == 0) {
        draft.form.lack = "Tick at least one part to keep";
    }
    // Marks that were typed come after the ticks.
    recipe.marks = has_ticks ? draft.state.settings.marks : std::vector<Mark>();
    recipe = with_marks_first(recipe, Selection(outline, std::move(skipped)).marks());

    const ModelFacts model = draft.checkpoint.step ? ModelFacts() : model_facts(draft.checkpoint);
    if (model.has_usual_names && model.layers > 1 && draft.checkpoint.format == "safetensors") {
        const int first = draft.number("first_layer", "Layers", "from", 0, 0, model.layers - 1);
        const int last = draft.number("last_layer", "Layers", "to", model.layers - 1, 0, model.layers - 1);
        if (first > last) {
            draft.form.lack = "The first layer to keep comes after the last";
        } else if (last - first + 1 < model.layers) {
            recipe.layers = fmt::format("{}-{}", first, last);
        }
    }
    draft.ask_dtype();
    if (!draft.checkpoint.step && draft.can_write_same()) {
        draft.ask_format({}, draft.checkpoint.format);
    } else if (draft.can_write_same()) {
        draft.ask_format({std::string(same_format), "as it was saved"}, std::string(same_format));
    } else {
        draft.ask_format({}, std::string(output_format_names().front()));
    }
    draft.finish(draft.opened.suggested_name("part"));
}

} // namespace shardscope
