#include "core/families/settings.hpp"

#include "core/formats/discover/companions.hpp"
#include "core/formats/open.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace shardscope::families {

namespace {

constexpr std::string_view changes_the_model = "which changes the model in a way that none of the known families has";

/// A framework's name for a number, and that of config.json.
using Spelling = std::pair<const char*, const char*>;

constexpr auto megatron_spellings = std::to_array<Spelling>({
    {"num_layers", layers_key},
    {"hidden_size", "hidden_size"},
    {"num_attention_heads", heads_key},
    {"kv_channels", head_size_key},
    {"norm_epsilon", "rms_norm_eps"},
    {"layernorm_epsilon", "rms_norm_eps"},
    {"num_experts", experts_key},
});

constexpr auto meta_spellings = std::to_array<Spelling>({
    {"n_layers", layers_key},
    {"dim", "hidden_size"},
    {"n_heads", heads_key},
    {"n_kv_heads", groups_key},
    {"head_dim", head_size_key},
    {"norm_eps", "rms_norm_eps"},
});

/// The other members of a params.json that are understood. Shapes show the sizes among them.
constexpr auto other_params =
    std::to_array<std::string_view>({"vocab_size", "multiple_of", "ffn_dim_multiplier", "hidden_dim", "rope_theta",
                                     "use_scaled_rope", "max_seq_len", "max_batch_size"});

void take_numbers(Json& to, const Json& from, std::span<const Spelling> spellings)
{
    for (const auto& [theirs, ours] : spellings) {
        if (from.contains(theirs) && from[theirs].is_number()) {
            to[ours] = from[theirs];
        }
    }
}

bool is_set(const Json& object, const char* key)
{
    return object.value(key, Json()) == true;
}

/// Llama 3.1's scaling, of which both frameworks let only the factor vary.
Json rope_with(double base, std::optional<double> factor)
{
    Json rope = {{"rope_theta", base}, {"rope_type", factor ? "llama3" : "default"}};
    if (factor) {
        rope.update({{"factor", *factor},
                     {"low_freq_factor", 1.0},
                     {"high_freq_factor", 4.0},
                     {"original_max_position_embeddings", 8192}});
    }
    return rope;
}

/// The members of a saved argparse.Namespace. One that is a container becomes the list of its values.
Json args_in(const Checkpoint& tree)
{
    constexpr std::string_view key = "/args/";
    Json args = Json::object();
    for (const Leaf& leaf : tree.leaves) {
        const std::string path = leaf.kind == LeafKind::Value && leaf.rank.value_or(0) == 0 ? '/' + leaf.path : "";
        const auto at = path.find(key);
        if (at == std::string::npos || !leaf.damage.empty()) {
            continue;
        }
        const std::string name = path.substr(at + key.size());
        const Json value = Json::parse(plain_json(leaf.value), nullptr, false);
        if (const auto end = name.find('/'); end == std::string::npos) {
            args[name] = value;
        } else if (Json& list = args[name.substr(0, end)]; list.is_null() || list.is_array()) {
            list.push_back(value);
        }
    }
    return args;
}

Json plain_value(const YAML::Node& node)
{
    if (!node.IsScalar()) {
        return node.IsNull() ? Json() : Json(YAML::Dump(node));
    }
    const Json value = Json::parse(node.Scalar(), nullptr, false);
    return value.is_discarded() ? Json(node.Scalar()) : value;
}

/// Megatron-Bridge and NeMo save no args, but the same settings as YAML. Those that change the model are still checked.
void require_plain_run_config(const Location& step, const ModelLayout& layout)
{
    for (const Location& file : {step / "run_config.yaml", step.parent() / "context/model.yaml"}) {
        if (!is_file(file)) {
            continue;
        }
        Json settings = Json::object();
        try {
            const YAML::Node top = YAML::Load(config_text(file));
            const YAML::Node model = top["model"] ? top["model"] : top["config"];
            for (const YAML::Node& part : {model, model ? model["transformer"] : model}) {
                for (const auto& item : part&& part.IsMap() ? part : YAML::Node()) {
                    settings[item.first.Scalar()] = plain_value(item.second);
                }
            }
        } catch (const YAML::Exception& error) {
            fail(Cause::Malformed, "{} is not a run's YAML (see its line {}); copy it again", file,
                 error.mark.line + 1);
        }
        require_values(settings, layout.required_settings, as_message(file), changes_the_model);
    }
}

std::optional<Settings> megatron_settings(const Checkpoint& source, const ModelLayout& layout)
{
    const Location own = source.location;
    const Json args = is_folder(own) && is_file(own / "common.pt")
                          ? args_in(open_checkpoint((own / "common.pt").text())->checkpoint())
                          : args_in(source);
    if (!args.contains(heads_key)) {
        if (is_folder(own)) {
            require_plain_run_config(own, layout);
        }
        return std::nullopt;
    }
    Settings settings{.owner = say("the args of {}", own)};
    require_values(args, layout.required_settings, say("the training run of {}", own), changes_the_model);
    Json& numbers = settings.recorded;
    take_numbers(numbers, args, megatron_spellings);
    // Megatron fills in num_query_groups even where it does not use it.
    numbers[groups_key] = args.value(is_set(args, "group_query_attention") ? "num_query_groups" : heads_key, Json());
    numbers[tied_key] = !is_set(args, "untie_embeddings_and_output_weights");
    if (args.value("rotary_base", Json()).is_number()) {
        numbers[rope_key] = rope_with(
            args["rotary_base"].get<double>(),
            is_set(args, "use_rope_scaling") ? std::optional(args.value("rope_scaling_factor", 8.0)) : std::nullopt);
    }
    if (count_in(numbers, experts_key)) {
        numbers["num_experts_per_tok"] = args.value("moe_router_topk", Json());
        numbers["norm_topk_prob"] = !is_set(args, "moe_router_pre_softmax");
    } else {
        numbers.erase(experts_key);
    }
    take_numbers(settings.implied, args,
                 std::to_array<Spelling>(
                     {{"vocab_size", vocabulary_key}, {"max_position_embeddings", "max_position_embeddings"}}));
    return settings;
}

std::optional<Settings> meta_settings(const Checkpoint& source)
{
    const Location own = source.location;
    const Location file = (is_folder(own) ? own : folder_of(own)) / "params.json";
    if (!is_file(file)) {
        return std::nullopt;
    }
    Settings settings{.owner = as_message(file)};
    interpret_json(file, [&] {
        const Json params = parse_config(config_text(file));
        for (const auto& [key, value] : params.items()) {
            if (!value.is_null() && std::ranges::count(other_params, key) == 0 &&
                std::ranges::count(meta_spellings, key, &Spelling::first) == 0) {
                fail(ErrorKind::Conflict, "it sets {}, which may change the model and is no setting of Meta's Llama",
                     key);
            }
        }
        take_numbers(settings.recorded, params, meta_spellings);
        settings.recorded.emplace(groups_key, params.at("n_heads"));
        const bool is_scaled = is_set(params, "use_scaled_rope");
        const Json rope = rope_with(params.value("rope_theta", 10000.0), is_scaled ? std::optional(8.0) : std::nullopt);
        (is_scaled || !params.contains("rope_theta") ? settings.implied : settings.recorded)[rope_key] = rope;
        if (is_scaled) {
            settings.implied["max_position_embeddings"] = 131072;
        }
        settings.notices.push_back(
            {Notice::Level::Warning,
             say("{} does not record {}; for the numbers of your model, give {}", file,
                 is_scaled ? "the factor of its RoPE scaling or its context length, so they are those of Llama 3.1 "
                             "and of Meta's code (8 and 131072), whereas Hugging Face has 32 for Llama 3.2"
                           : "the context length, so config.json has none",
                 remedy("config"))});
    });
    return settings;
}

} // namespace

std::optional<Settings> read_settings(const Checkpoint& source, const ModelLayout& layout)
{
    if (layout.settings == "args") {
        return megatron_settings(source, layout);
    }
    return layout.settings == "params.json" ? meta_settings(source) : std::nullopt;
}

Json params_for(const Json& numbers)
{
    const Json& rope = numbers.at(rope_key);
    const double base = rope.at("rope_theta").get<double>();
    const bool is_scaled = rope == rope_with(base, 8.0);
    if (!is_scaled && rope != rope_with(base, std::nullopt)) {
        fail(ErrorKind::Conflict, "Meta's code has only plain RoPE and Llama 3.1's scaling by 8, but the model has {}",
             rope.dump());
    }
    const std::int64_t width = json_integer(numbers.at("hidden_size"));
    if (size_in(numbers, "num_attention_heads*head_dim") != width) {
        fail(ErrorKind::Conflict, "Meta's code needs heads that make up the width {}, but the model has {} of size {}",
             width, numbers.at(heads_key).dump(), numbers.at(head_size_key).dump());
    }
    Json params = {{"vocab_size", numbers.at(vocabulary_key)}, {"rope_theta", base}, {"use_scaled_rope", is_scaled}};
    for (const auto& [theirs, ours] : meta_spellings) {
        params[theirs] = numbers.at(ours);
    }
    params.erase("head_dim");

    // The code takes 8/3 of the width, times the multiplier, and rounds that up to a multiple.
    const std::int64_t inner = json_integer(numbers.at("intermediate_size"));
    const std::int64_t usual = 8 * width / 3;
    params["multiple_of"] = inner;
    if (inner < usual) {
        params["ffn_dim_multiplier"] = (static_cast<double>(inner) + 0.5) / static_cast<double>(usual);
    }
    return params;
}

} // namespace shardscope::families
