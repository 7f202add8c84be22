#include "core/session/intents/draft.hpp"

#include "core/families/model.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/storage/address_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace shardscope {
namespace {

using FieldKind = FormField::Kind;

/// By these, people and loaders know the formats that are one file.
constexpr auto usual_suffixes =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"torch", ".pt"}, {"npz", ".npz"}});

bool offers(const FormField& field, const std::string& value, bool can_browse)
{
    if (field.kind == FieldKind::Number) {
        const auto number = parse_integer(value);
        return number && *number >= field.least && *number <= field.most;
    }
    const bool is_listed = field.kind == FieldKind::Choice || (field.kind == FieldKind::Path && !can_browse);
    return !is_listed || std::ranges::count(field.choices, value, &FormChoice::value) > 0;
}

bool stays_within(std::string_view name)
{
    return std::ranges::none_of(split(name, '/'),
                                [](std::string_view part) { return part.empty() || part == "." || part == ".."; });
}

} // namespace

ModelFacts model_facts(const Checkpoint& checkpoint)
{
    try {
        const auto model = families::recognise(checkpoint, checkpoint);
        if (!model) {
            return {};
        }
        const auto count = [&](const char* key) {
            return static_cast<int>(
                std::min<std::int64_t>(families::count_in(model->numbers, key).value_or(0), max_ranks));
        };
        const bool has_usual_names = model->weights.layout.is_hugging_face();
        return {.is_known = true,
                .has_usual_names = has_usual_names,
                .fits_presets = has_usual_names && model->family.has_value(),
                .layers = count(families::layers_key),
                .key_value_heads = count(families::groups_key),
                .experts = count(families::experts_key)};
    } catch (const Error&) {
        // There is a model, and converting it says what is wrong with it.
        return {.is_known = true};
    } catch (const Json::exception&) {
        return {.is_known = true};
    }
}

IntentDraft::IntentDraft(const Snapshot& snapshot, const IntentRequest& asked)
    : state(snapshot), request(asked), opened(*snapshot.maker.opened), checkpoint(opened.source->checkpoint())
{
}

std::string IntentDraft::ask(FormField field)
{
    if (const auto given = request.values.find(field.name);
        given != request.values.end() && offers(field, given->second, request.can_browse)) {
        field.value = given->second;
    }
    if (field.kind == FieldKind::Path && !offers(field, field.value, false)) {
        field.choices.push_back({field.value, printable(field.value)});
    }
    return form.fields.emplace_back(std::move(field)).value;
}

std::string IntentDraft::choose(const char* option, const char* row, std::vector<FormChoice> choices, std::string usual)
{
    std::string value = ask({.name = option, .row = row, .choices = std::move(choices), .value = std::move(usual)});
    if (!value.empty()) {
        apply_option(form.recipe, option, value);
    }
    return value;
}

std::string IntentDraft::choose_path(const char* option, const char* row, const char* none,
                                     bool (*suits)(const Location&), std::vector<FormChoice> more)
{
    more.insert(more.begin(), {"", none});
    for (const auto& [path, label] : request.candidates) {
        try {
            if (path != checkpoint.location && std::ranges::count(more, path, &FormChoice::value) == 0 &&
                suits(Location(path))) {
                more.push_back({path, printable(label)});
            }
        } catch (const Error&) {
            continue; // What cannot be looked at is not offered.
        }
    }
    std::string value = ask({.kind = FieldKind::Path, .name = option, .row = row, .choices = std::move(more)});
    if (!value.empty()) {
        apply_option(form.recipe, option, value);
    }
    return value;
}

bool IntentDraft::tick(std::string name, std::string row, std::string label, bool usual)
{
    return ask({.kind = FieldKind::Tick,
                .name = std::move(name),
                .row = std::move(row),
                .label = std::move(label),
                .value = usual ? "true" : ""}) == "true";
}

int IntentDraft::number(std::string name, std::string row, std::string label, int usual, int least, int most)
{
    const std::string value = ask({.kind = FieldKind::Number,
                                   .name = std::move(name),
                                   .row = std::move(row),
                                   .label = std::move(label),
                                   .value = std::to_string(usual),
                                   .least = least,
                                   .most = most});
    return static_cast<int>(parse_integer(value).value_or(usual));
}

void IntentDraft::note(std::string text)
{
    ask({.kind = FieldKind::Note, .name = fmt::format("note_{}", form.fields.size()), .label = std::move(text)});
}

void IntentDraft::take_choices(bool with_layout)
{
    form.recipe = {.merge = state.settings.merge, .step = state.settings.step};
    if (!form.recipe.merge.empty()) {
        form.recipe.fused_rules = state.settings.fused_rules;
    }
    Recipe chosen = with_layout ? state.recipe() : with_saved_layout(state.recipe());
    // Every form has its own fields for these.
    chosen.mesh.reset();
    chosen.format.clear();
    chosen.to_layout.clear();
    if (chosen != form.recipe && tick("choices", "Start from", "The ticks and rules that you have set", true)) {
        form.recipe = std::move(chosen);
    }
}

void IntentDraft::ask_dtype()
{
    std::vector<FormChoice> choices{{"", "as saved"}};
    for (const std::string_view name : dtype_choices()) {
        choices.push_back({std::string(name), std::string(name)});
    }
    choose("dtype", "Dtype", std::move(choices));
}

void IntentDraft::ask_format(FormChoice first, std::string usual)
{
    std::vector<FormChoice> choices;
    if (!first.label.empty()) {
        choices.push_back(std::move(first));
    }
    for (const std::string_view name : output_format_names()) {
        choices.push_back({std::string(name), std::string(name)});
    }
    choose("to", "Format", std::move(choices), std::move(usual));
}

bool IntentDraft::can_write_same() const
{
    return opened.is_whole_step() || checkpoint.step ||
           std::ranges::count(output_format_names(), checkpoint.format) > 0;
}

void IntentDraft::finish(std::string name)
{
    for (std::size_t i = 0; i < request.fixes.size(); ++i) {
        const Fix& fix = request.fixes[i];
        if (tick(fmt::format("fix_{}", i), "Applied", printable(fix.label), true)) {
            for (const Remedy& remedy : fix.remedies) {
                if (request.can_browse || fix_of(remedy).kind == Fix::Kind::Apply) {
                    apply_option(form.recipe, remedy.option, remedy.value);
                }
            }
        }
    }
    for (const auto& [format, suffix] : usual_suffixes) {
        const std::string& written = form.recipe.format == same_format ? checkpoint.format : form.recipe.format;
        name += written == format && !form.recipe.mesh && !name.ends_with(suffix) ? suffix : "";
    }
    name = trim(ask({.kind = FieldKind::Text, .name = "name", .row = "Name", .value = name}));
    const std::string folder = request.can_browse ? ask({.kind = FieldKind::Path,
                                                         .name = "folder",
                                                         .row = "In folder",
                                                         .choices = {{request.folder, printable(request.folder)}},
                                                         .value = request.folder})
                                                  : request.folder;
    form.job.folder = folder;
    form.job.overwrite = tick("overwrite", "Writing", "Overwrite a checkpoint that is there", false);
    form.job.verify = tick("verify", "Writing", "Verify the result", false);
    form.job.rank_memory_bytes = request.rank_memory_bytes;
    if (!name.empty() && stays_within(name)) {
        form.job.destination = text_within(folder, name);
    } else if (form.lack.empty()) {
        form.lack = "Give the result a name within its folder, such as “model” or “run/step-900”";
    }
}

} // namespace shardscope
