#include "core/model/format_traits.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/session/intents/draft.hpp"
#include "core/view/tree/selection_presets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace shardscope {
namespace {

struct KnownAxis {
    const char* name;
    const char* label;
    /// The number of the model that it shares out, if any, and what Megatron's arguments call it.
    int ModelFacts::* shares = nullptr;
    const char* in_megatron = nullptr;
};

constexpr auto known_axes = std::to_array<KnownAxis>({
    {"dp", "Data"},
    {"tp", "Tensor", &ModelFacts::key_value_heads, "tensor"},
    {"pp", "Pipeline", &ModelFacts::layers, "pipeline"},
    {"ep", "Expert", &ModelFacts::experts, "expert"},
    {"ranks", "Ranks"},
    {"fsdp", "Data (FSDP)"},
    {"ddp", "Replicas"},
    {"cp", "Context"},
});

int size_along(const std::vector<MeshAxis>& axes, std::string_view name)
{
    const auto found = std::ranges::find(axes, name, &MeshAxis::name);
    return found == axes.end() ? 1 : found->size;
}

/// Its files record only a number of ranks, and its arguments the rest.
std::vector<MeshAxis> megatron_axes(const Checkpoint& step, const ModelFacts& model)
{
    std::vector<MeshAxis> axes{{"dp", step.mesh.ranks()}};
    for (const KnownAxis& axis : known_axes) {
        if (axis.in_megatron == nullptr) {
            continue;
        }
        const std::string ending = fmt::format("/args/{}_model_parallel_size", axis.in_megatron);
        const auto leaf =
            std::ranges::find_if(step.leaves, [&](const Leaf& any) { return any.path.ends_with(ending); });
        const auto* const saved = leaf == step.leaves.end() ? nullptr : std::get_if<std::int64_t>(&leaf->value);
        const int size = saved == nullptr ? 1 : static_cast<int>(std::clamp<std::int64_t>(*saved, 1, max_ranks));
        if (axis.shares != &ModelFacts::experts || model.experts > 0 || size > 1) {
            axes.push_back({axis.name, size});
            axes.front().size = std::max(1, axes.front().size / size);
        }
    }
    return axes;
}

std::vector<MeshAxis> saved_axes(const Mesh& mesh)
{
    return mesh.is_named() ? mesh.axes() : std::vector<MeshAxis>{{"ranks", mesh.ranks()}};
}

/// Stages may be uneven, except in Megatron. Heads and experts are shared out evenly.
int ask_size(IntentDraft& draft, const MeshAxis& axis, const ModelFacts& model, bool needs_even_stages)
{
    const auto* const known =
        std::ranges::find_if(known_axes, [&](const KnownAxis& any) { return axis.name == any.name; });
    const bool is_known = known != known_axes.end();
    const std::string name = "mesh_" + axis.name;
    const std::string label = is_known ? known->label : printable(axis.name);
    const int count = is_known && known->shares != nullptr ? model.*known->shares : 0;
    if (count == 0) {
        return draft.number(name, "Mesh", label, axis.size, 1, max_ranks);
    }
    FormField field{.name = name, .row = "Mesh", .label = label, .value = std::to_string(axis.size)};
    for (int size = 1; size <= std::max(count, axis.size); ++size) {
        if (count % size == 0 || size == axis.size || (axis.name == "pp" && !needs_even_stages && size < count)) {
            field.choices.push_back({std::to_string(size), std::to_string(size)});
        }
    }
    return static_cast<int>(parse_integer(draft.ask(std::move(field))).value_or(1));
}

std::vector<std::string> presets_for(const std::vector<MeshAxis>& axes)
{
    std::vector<std::string> names{size_along(axes, "tp") > 1 ? "llama-fsdp-tp" : "fsdp"};
    for (const auto& [axis, preset] : {std::pair("pp", "pipeline"), std::pair("ep", "experts")}) {
        if (size_along(axes, axis) > 1) {
            names.emplace_back(preset);
        }
    }
    return names;
}

/// Trainers find a step by its name, so it keeps that, in a run of its own.
std::string name_to_resume(const OpenCheckpoint& opened, bool is_same)
{
    const Whereabouts& around = opened.around;
    if (!is_same || (around.steps.empty() && !opened.is_whole_step())) {
        return opened.suggested_name("resumed");
    }
    const Location step =
        around.steps.empty() ? Location(opened.source->checkpoint().location) : around.steps[around.step].path;
    return fmt::format("{}-resumed/{}", step.parent().name(), step.name());
}

} // namespace

void ask_resume(IntentDraft& draft)
{
    const Checkpoint& checkpoint = draft.checkpoint;
    if (std::ranges::none_of(checkpoint.leaves, &Leaf::has_data)) {
        draft.form.obstacle = "This checkpoint has no tensors, so there is nothing to share out among ranks.";
        return;
    }
    draft.take_choices(true);
    Recipe& recipe = draft.form.recipe;
    const ModelFacts model = model_facts(checkpoint);
    const bool is_megatron = checkpoint.step && checkpoint.step->trainer == "Megatron";
    const bool is_step = checkpoint.step != nullptr;
    const bool is_whole = !is_step && checkpoint.mesh.ranks() == 1;
    const std::vector<MeshAxis> saved = is_megatron ? megatron_axes(checkpoint, model) : saved_axes(checkpoint.mesh);

    // A step keeps the axes of its trainer. Any other model may be cut afresh by the presets, along their axes.
    std::vector<MeshAxis> axes = saved;
    const bool has_preset_axes =
        std::ranges::all_of(saved, [](const MeshAxis& axis) { return axis.name == "dp" || axis.name == "tp"; });
    const bool can_recut = !is_step && model.fits_presets && (is_whole || has_preset_axes);
    const bool keeps_mesh = !is_whole || traits_of(checkpoint.format).ranks == FormatTraits::Ranks::AsSaved;
    // Its trainer would not load the shards that it could be made into.
    if (!keeps_mesh && (!can_recut || std::ranges::any_of(checkpoint.leaves, is_training_state))) {
        draft.form = {.intent = draft.form.intent,
                      .obstacle = "This checkpoint holds whole tensors, which any number of ranks load as they are. "
                                  "To cut it into another format all the same, use Reshard."};
        return;
    }
    if (can_recut) {
        axes = {{"dp", size_along(saved, "dp")}, {"tp", size_along(saved, "tp")}, {"pp", 1}};
        if (model.experts > 0) {
            axes.push_back({"ep", 1});
        }
    }
    std::int64_t ranks = 1;
    for (MeshAxis& axis : axes) {
        axis.size = ask_size(draft, axis, model, is_megatron);
        ranks = std::min<std::int64_t>(ranks * axis.size, max_ranks + 1);
    }
    const auto is_new = [&](const MeshAxis& axis) {
        return std::ranges::count(saved, axis.name, &MeshAxis::name) == 0;
    };
    const bool recuts =
        can_recut &&
        (is_whole || std::ranges::any_of(axes, [&](const MeshAxis& axis) { return axis.size > 1 && is_new(axis); }));
    std::erase_if(
        axes, [&](const MeshAxis& axis) { return axis.size == 1 && is_new(axis) && !(recuts && axis.name == "dp"); });
    if (recuts && recipe.presets.empty()) {
        recipe.presets = presets_for(axes);
    }
    if (ranks > max_ranks) {
        draft.form.lack = fmt::format("A mesh has at most {} ranks", max_ranks);
    } else {
        recipe.mesh = Mesh(axes);
    }
    draft.note(fmt::format("{} in all; saved by {}.{}", count_of(static_cast<std::uint64_t>(ranks), "rank"),
                           checkpoint.mesh.ranks(),
                           recipe.presets.empty() ? "" : " Cut as " + join(recipe.presets, " + ") + "."));
    if (is_megatron && size_along(axes, "ep") > 1) {
        draft.note("Megatron counts Data × Expert as its data-parallel size.");
    }
    draft.ask_dtype();

    if (keeps_mesh && draft.can_write_same()) {
        draft.ask_format({std::string(same_format), "as it was saved, for the same trainer"}, std::string(same_format));
    } else {
        draft.ask_format({}, "dcp");
    }
    draft.finish(name_to_resume(draft.opened, recipe.format == same_format));
}

} // namespace shardscope
