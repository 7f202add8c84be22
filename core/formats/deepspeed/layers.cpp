#include "core/formats/deepspeed/tag.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/steps/numbered_names.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

// Nothing lists the layers of a pipeline, and one that is a plain function has no file. So a gap in the numbers is no
// damage by itself: a lost file shows by what else mentions its layer.
namespace shardscope::deepspeed {
namespace {

using LayerNames = std::map<std::int64_t, std::string>;

LayerNames layers_among(const std::vector<std::string>& names)
{
    LayerNames layers;
    for (const std::string& name : names) {
        const auto number = is_layer_file(name) ? parse_integer(split(split(name, '-')[0], '_')[1]) : std::nullopt;
        if (number) {
            layers.emplace(*number, name);
        }
    }
    return layers;
}

/// None if there is no such step, or it cannot be listed.
LayerNames layers_of_step_before(const Location& step)
{
    const Location run = step.parent();
    try {
        if (const auto before = names_before(step); !before.empty() && is_folder(run / before.back().name)) {
            return layers_among(list_folder(run / before.back().name));
        }
    } catch (const Error& error) {
        if (error.message().facts().cause != Cause::Denied && error.kind() != ErrorKind::NotFound) {
            throw;
        }
    }
    return {};
}

/// The parameters that ZeRO holds, and the buffers.
std::vector<std::string_view> names_in_stage(const Stage& stage)
{
    std::vector<std::string_view> names;
    for (const Group& group : stage.groups) {
        std::ranges::transform(group.parameters, std::back_inserter(names),
                               [](const Parameter& each) { return std::string_view(each.name); });
    }
    const auto buffers = find_set(stage.model.file->root(), "buffer_names");
    for (const pickle::Node name : buffers ? buffers->items() : pickle::Items()) {
        names.emplace_back(name.text());
    }
    return names;
}

/// Without ZeRO, the optimizer only numbers its parameters.
std::size_t numbered_parameters(const Stage& stage)
{
    const auto optimizer = find_set(stage.model.file->root(), "optimizer");
    const auto groups = optimizer ? find_set(*optimizer, "param_groups") : std::nullopt;
    std::size_t count = 0;
    for (const pickle::Node group : groups ? groups->items() : pickle::Items()) {
        count += entry(group, "params").items().size();
    }
    return count;
}

} // namespace

void read_layers(Tag& tag, const Location& folder, const std::vector<std::string>& names)
{
    const LayerNames layers = layers_among(names);
    std::size_t found = 0;
    for (const auto& [number, name] : layers) {
        const ModulePart& part =
            tag.parts.emplace_back(ModulePart{OpenFile(tag.files.open(folder / name)), fmt::format("{}.", number)});
        found += with_context(part.saved.file->name(), [&] { return named_entries(part.saved.file->root()).size(); });
    }
    const auto file_of = [&](std::int64_t number) {
        const std::string& any = layers.empty() ? names.front() : layers.begin()->second;
        return folder / fmt::format("layer_{:02}{}", number, any.substr(std::min(any.size(), any.find('-'))));
    };
    const auto require = [&](std::int64_t number, std::string_view why) {
        if (!layers.contains(number)) {
            tag.lost_layers.try_emplace(
                number, say(Cause::Missing, "{} is missing, although {}; copy it again", file_of(number), why));
        }
    };
    std::size_t expected = 0;
    for (const Stage& stage : tag.stages) {
        with_context(stage.model.file->name(), [&] {
            for (const std::string_view name : names_in_stage(stage)) {
                ++expected;
                if (const auto number = parse_integer(split(name, '.')[0])) {
                    require(*number, fmt::format("the model has '{}'", printable(name)));
                }
            }
            expected += numbered_parameters(stage);
        });
    }
    for (const auto& [number, name] : layers_of_step_before(folder.absolute().normal())) {
        require(number, "the step before has it");
    }
    if (found < expected && tag.lost_layers.empty()) {
        constexpr std::size_t most_named = 8;
        std::vector<std::int64_t> gaps;
        std::vector<Message> files;
        for (std::int64_t number = 0;
             gaps.size() < most_named && number <= (layers.empty() ? 0 : layers.rbegin()->first + 1); ++number) {
            if (!layers.contains(number)) {
                gaps.push_back(number);
                files.emplace_back(file_of(number).name());
            }
        }
        tag.lost_layers.try_emplace(gaps.front(),
                                    say(Cause::Missing,
                                        "the file of a layer is missing from {}, perhaps {}: the model has {}, but the "
                                        "files hold {}; copy it again",
                                        folder, listed(files, 0, " or "), count_of(expected, "tensor"), found));
    }
}

} // namespace shardscope::deepspeed
