#include "core/formats/safetensors/companions.hpp"

#include "core/formats/discover/numbered_names.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/output_file.hpp"

#include <algorithm>
#include <array>

namespace shardscope::safetensors {
namespace {

constexpr std::string_view config_name = "config.json";
constexpr std::uint64_t max_config_bytes = std::uint64_t{64} << 20U;

/// None if the folder cannot be listed, which does not keep a file in it from being read.
std::vector<std::string> companions_in(const Location& folder)
{
    std::vector<std::string> names;
    try {
        names = list_folder(folder);
    } catch (const Error& error) {
        if (error.message().facts().cause != Cause::Denied) {
            throw;
        }
    }
    std::erase_if(names, [&](const std::string& name) { return !is_companion_name(name) || !is_file(folder / name); });
    std::ranges::sort(names);
    return names;
}

/// Trainers save the config once, beside the folders of their steps or of a step's sharded weights.
Location companion_folder(const Location& source)
{
    Location folder = is_folder(source) ? source : folder_of(source);
    if (!companions_in(folder).empty()) {
        return folder;
    }
    const Location resolved = resolved_path(folder);
    const bool is_step = !sort_names(resolved.parent(), {resolved.name()}).steps.empty();
    return is_step || is_file(folder / ".metadata") ? resolved.parent() : folder;
}

/// Nothing for a mixture, and for the narrow types, in which transformers cannot build a model.
std::optional<DType> model_dtype(const Checkpoint& target)
{
    std::optional<DType> found;
    for (const Leaf& leaf : target.leaves) {
        if (class_of(leaf.type->dtype) != DTypeClass::Float) {
            continue;
        }
        if (width_bits(leaf.type->dtype) < 16 || (found && found != leaf.type->dtype)) {
            return std::nullopt;
        }
        found = leaf.type->dtype;
    }
    return found;
}

/// The position of the quote that ends the JSON string whose content starts at `begin`, or the end of `text`.
std::size_t string_end(std::string_view text, std::size_t begin)
{
    while (begin < text.size() && text[begin] != '"') {
        begin += text[begin] == '\\' ? 2 : 1;
    }
    return std::min(begin, text.size());
}

/// `config` with `dtype` as the dtype of the model and of its parts ("text_config"). It is edited as text, since Python
/// writes what a JSON parser refuses (Infinity), and so that nothing else changes.
std::string with_dtype(std::string_view config, DType dtype)
{
    std::string result;
    std::size_t copied = 0;
    std::vector<bool> is_model; // For each open bracket.
    std::string_view key;
    bool is_value = false;
    for (std::size_t i = 0; i < config.size(); ++i) {
        const char letter = config[i];
        if (letter == '{' || letter == '[') {
            is_model.push_back(is_model.empty() || (is_model.back() && is_value && key.ends_with("_config") &&
                                                    key != "quantization_config"));
            is_value = false;
        } else if ((letter == '}' || letter == ']') && !is_model.empty()) {
            is_model.pop_back();
        } else if (letter == ':' || letter == ',') {
            is_value = letter == ':';
        } else if (letter == '"') {
            const std::size_t begin = i + 1;
            i = string_end(config, begin);
            const std::string_view text = config.substr(begin, i - begin);
            if (!is_value) {
                key = text;
            } else if (!is_model.empty() && is_model.back() && (key == "dtype" || key == "torch_dtype") &&
                       dtype_named(text)) {
                result.append(config.substr(copied, begin - copied)).append(name_of(dtype));
                copied = i;
            }
        }
    }
    return result.append(config.substr(copied));
}

} // namespace

bool is_companion_name(std::string_view name)
{
    constexpr auto names = std::to_array<std::string_view>(
        {config_name, "generation_config.json", "quantize_config.json", "tokenizer.json", "tokenizer_config.json",
         "special_tokens_map.json", "added_tokens.json", "vocab.json", "vocab.txt", "merges.txt", "bpe.codes",
         "normalizer.json", "tekken.json", "spiece.model", "spm.model", "sentencepiece.model",
         "sentencepiece.bpe.model", "chat_template.jinja", "chat_template.json"});
    constexpr auto suffixes =
        std::to_array<std::string_view>({"tokenizer.model", "processor_config.json", ".spm", ".tiktoken"});
    return !name.starts_with('.') &&
           (std::ranges::count(names, name) > 0 ||
            std::ranges::any_of(suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); }));
}

std::vector<Notice> carry_companions(const Checkpoint& target, const Location& folder, const WriterContext& context)
{
    if (!is_file(context.source_location) && !is_folder(context.source_location)) {
        return {};
    }
    const Location from = companion_folder(context.source_location);
    const std::vector<std::string> names = companions_in(from);
    if (names.empty()) {
        return {};
    }
    std::vector<Notice> notices{{Notice::Level::Note, say("copied from {}: {}", from, join(names, ", "))}};
    const auto dtype = model_dtype(target);
    for (const std::string& name : names) {
        ByteSourcePtr file = open_input(from / name);
        try {
            reject_lfs_pointer(*file);
        } catch (const Error& error) {
            notices.push_back({Notice::Level::Warning, damage_from(error)});
        }
        if (name == config_name && dtype) {
            const std::string config = read_all(*file, max_config_bytes);
            if (std::string edited = with_dtype(config, *dtype); edited != config) {
                notices.push_back(
                    {Notice::Level::Note, say("the copy of {} now gives the dtype as {}", name, name_of(*dtype))});
                file = owned_bytes(name, std::move(edited));
            }
        }
        write_copy(folder / name, *file, context.poll);
    }
    return notices;
}

} // namespace shardscope::safetensors
