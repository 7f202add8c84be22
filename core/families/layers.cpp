#include "core/families/layers.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/renamer.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace shardscope::families {

namespace {

/// Members of a config that list the numbers of layers.
constexpr auto layer_lists = std::to_array<std::string_view>(
    {"mlp_only_layers", "moe_layers", "full_attn_idxs", "attn_layer_indices", "cross_attention_layers"});
/// Those that say how many of the first layers differ from the rest.
constexpr auto first_layers = std::to_array<std::string_view>({"max_window_layers", "first_k_dense_replace"});
/// Those that make every n-th layer differ, each with the list that overrides it.
constexpr auto periods = std::to_array<std::pair<const char*, const char*>>({
    {"decoder_sparse_step", ""},
    {"moe_layer_freq", ""},
    {"interleave_moe_layer_step", "moe_layers"},
    {"attn_layer_period", ""},
    {"expert_layer_period", ""},
    {"global_attn_every_n_layers", "layer_types"},
    {"sliding_window_pattern", "layer_types"},
    {"full_attention_interval", "layer_types"},
    {"no_rope_layer_interval", "no_rope_layers"},
});

/// By what precedes the first number in a name, how many layers that numbers.
std::map<std::string, std::int64_t> stacks_of(const Weights& weights)
{
    static const RE2 numbered(R"(^((?:.*?\.)??(?:layers?|h|blocks?)\.)(\d{1,9})\.)", RE2::Latin1);
    std::map<std::string, std::int64_t> stacks;
    for (const Weight& tensor : weights.tensors) {
        std::string stem;
        if (std::int64_t layer = 0; RE2::PartialMatch(tensor.name, numbered, &stem, &layer)) {
            stacks[stem] = std::max(stacks[stem], layer + 1);
        }
    }
    return stacks;
}

[[noreturn]] void refuse_stacks(std::size_t stacks)
{
    fail(ErrorKind::Conflict, "{} needs one stack of layers, of the length that the config gives, but the model has {}",
         option_name("layers"), stacks);
}

void require_periods_kept(const Json& config, std::span<const std::int64_t> kept)
{
    const auto require = [&](std::int64_t period, std::string_view setting) {
        for (std::int64_t place = 0; place < std::ssize(kept); ++place) {
            if (kept[place] % period != place % period) {
                fail(ErrorKind::Conflict,
                     "by its {}, the model's layers differ in turns of {}, so layer {} cannot "
                     "become layer {}; leave out whole turns",
                     setting, period, kept[place], place);
            }
        }
    };
    for (const auto& [key, list] : periods) {
        if (const auto period = count_in(config, key); period && !config.value(list, Json()).is_array()) {
            require(*period, key);
        }
    }
    if (config.value("model_type", Json()) == "gemma2" && !config.contains("layer_types")) {
        require(2, "model_type");
    }
}

} // namespace

std::vector<std::int64_t> parse_layers(std::string_view text, std::int64_t count)
{
    std::vector<std::int64_t> layers;
    std::set<std::int64_t> seen;
    for (const std::string_view item : split(text, ',')) {
        const auto ends = split(item, '-');
        const std::int64_t first = parse_integer(ends.front()).value_or(-1);
        const std::int64_t last = parse_integer(ends.back()).value_or(-1);
        if (ends.size() > 2 || first < 0 || last < first || last >= count) {
            fail(ErrorKind::Usage, "{}: '{}' is not a layer or a rising range of them; the model has 0-{}",
                 option_name("layers"), item, count - 1);
        }
        for (std::int64_t layer = first; layer <= last; ++layer) {
            if (!seen.insert(layer).second) {
                fail(ErrorKind::Usage, "{} names layer {} twice", option_name("layers"), layer);
            }
            layers.push_back(layer);
        }
    }
    return layers;
}

std::vector<Edit> rules_to_keep_layers(std::string_view stem, std::int64_t count, std::span<const std::int64_t> kept)
{
    // A role's name ends with its layer, and may have an expert's number before that.
    const bool has_roles = stem.starts_with("^~");
    const std::string_view end = has_roles ? "$" : "[./]";
    std::vector<Edit> edits;
    std::vector<std::int64_t> dropped;
    for (std::int64_t layer = 0; layer < count; ++layer) {
        if (std::ranges::count(kept, layer) == 0) {
            dropped.push_back(layer);
        }
    }
    if (!dropped.empty() && has_roles) { // The summary names them as they are called by then.
        edits.push_back({Edit::Kind::Rename, fmt::format(R"(^~(.*)\.({})$=layers.\2.\1)", join(dropped, "|"))});
        edits.push_back({Edit::Kind::Drop, R"(^layers\.)"});
    } else if (!dropped.empty()) {
        edits.push_back({Edit::Kind::Drop, fmt::format("{}(?:{}){}", stem, join(dropped, "|"), end)});
    }
    // A new number is marked until all have moved, since it may be another layer's old one.
    const std::size_t unmoved = edits.size();
    for (std::int64_t place = 0; place < std::ssize(kept); ++place) {
        if (kept[place] != place) {
            edits.push_back({Edit::Kind::Rename, fmt::format(R"(({}){}({})=\1#{}\2)", stem, kept[place], end, place)});
        }
    }
    if (edits.size() > unmoved) {
        edits.push_back({Edit::Kind::Rename, fmt::format(R"(({})#=\1)", stem)});
    }
    return edits;
}

std::string stem_of_layers(const Weights& weights, std::int64_t count)
{
    auto stacks = stacks_of(weights);
    std::erase_if(stacks, [&](const auto& stack) { return stack.second != count; });
    if (stacks.size() != 1) {
        refuse_stacks(stacks.size());
    }
    return stacks.begin()->first;
}

std::int64_t count_layers(const Weights& weights)
{
    const auto stacks = stacks_of(weights);
    if (stacks.size() != 1) {
        refuse_stacks(stacks.size());
    }
    return stacks.begin()->second;
}

void keep_layers_in(Json& config, std::int64_t count, std::span<const std::int64_t> kept)
{
    require_periods_kept(config, kept);
    for (const auto& item : config.items()) {
        const std::string& key = item.key();
        Json& value = item.value();
        if (key == layers_key || key == "n_layer") {
            value = kept.size();
        } else if (value.is_array() && std::ranges::count(layer_lists, key) > 0) {
            Json places = Json::array();
            for (std::size_t place = 0; place < kept.size(); ++place) {
                if (std::find(value.begin(), value.end(), kept[place]) != value.end()) {
                    places.push_back(place);
                }
            }
            value = places;
        } else if (value.is_array() && std::ssize(value) == count && key != "architectures" &&
                   key.find("token") == std::string::npos) {
            Json own = Json::array();
            for (const std::int64_t layer : kept) {
                own.push_back(value[static_cast<std::size_t>(layer)]);
            }
            value = own;
        } else if (value.is_number_integer() && value < count && std::ranges::count(first_layers, key) > 0) {
            const auto is_early = [&](std::int64_t layer) { return value > layer; };
            if (!std::ranges::is_partitioned(kept, is_early)) {
                fail(ErrorKind::Conflict,
                     "by its {}, the model's first {} layers differ from the rest, so they must "
                     "stay first",
                     key, value.dump());
            }
            value = std::ranges::count_if(kept, is_early);
        }
    }
}

} // namespace shardscope::families
