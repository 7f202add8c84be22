#include "core/families/summary.hpp"

#include "core/families/model.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace shardscope::families {

namespace {

struct Shown {
    const char* key;
    const char* member;
    /// Follows the words before it.
    const char* words;
};

constexpr auto shown_numbers = std::to_array<Shown>({
    {layers_key, "layers", " · layers {}"},
    {"hidden_size", "hidden_size", " · width {}"},
    {heads_key, "heads", " · heads {}"},
    {groups_key, "key_value_heads", " ({} key/value)"},
    {head_size_key, "head_size", " of size {}"},
    {vocabulary_key, "vocabulary", " · vocabulary {}"},
    {experts_key, "experts", " · experts {}"},
    {"num_experts_per_tok", "experts_per_token", " ({} a token)"},
});

} // namespace

ModelSummary summary_of(const Model& model)
{
    const ModelLayout& layout = model.weights.layout;
    const std::string type = model.family                    ? model.family->model_type
                             : model.config.json.is_object() ? model.config.json.value("model_type", "")
                                                             : "";
    Json json = {{"family", type.empty() ? Json() : Json(type)}, {"layout", layout.name}};
    std::string line =
        fmt::format("{} in the layout of {}",
                    model.family ? model.family->title : (type.empty() ? "a model" : printable(type)), layout.title);
    for (const auto& [key, member, words] : shown_numbers) {
        if (const auto number = count_in(model.numbers, key)) {
            json[member] = *number;
            line += fmt::format(fmt::runtime(words), *number);
        }
    }
    if (const Json rope = model.numbers.value(rope_key, Json()); rope.is_object() && rope["rope_theta"].is_number()) {
        json["rope"] = rope;
        line += fmt::format(" · RoPE {:.0f}", rope["rope_theta"].get<double>());
        if (rope["rope_type"].is_string() && rope["rope_type"] != "default") {
            line += fmt::format(" ({})", printable(rope["rope_type"].get<std::string>()));
        }
    }
    if (model.numbers.contains(tied_key)) {
        json["tied"] = model.is_tied();
        line += model.is_tied() ? " · tied" : "";
    }
    return {line, json.dump(-1, ' ', true, Json::error_handler_t::replace)};
}

std::optional<ModelSummary> summarize_model(const Checkpoint& checkpoint)
{
    return read_model(checkpoint).summary;
}

ModelReading read_model(const Checkpoint& checkpoint)
{
    try {
        const auto model = recognise(checkpoint, checkpoint);
        if (model && count_in(model->numbers, layers_key)) {
            return {.summary = summary_of(*model)};
        }
    } catch (const Error& error) {
        // A listing is also for looking into what is wrong. Ranks that are yet to be joined have a note of their own.
        const bool is_unjoined = std::ranges::count(error.message().remedies(), "merge", &Remedy::option) > 0;
        return {.disagreement = error.kind() == ErrorKind::Conflict && !is_unjoined ? error.message() : Message()};
    } catch (const Json::exception&) {
        return {};
    }
    return {};
}

} // namespace shardscope::families
