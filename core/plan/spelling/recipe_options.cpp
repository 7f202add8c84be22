#include "core/plan/spelling/recipe_options.hpp"

#include "core/model/address.hpp"
#include "core/model/enum_names.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/keyword.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/computing_options.hpp"
#include "core/plan/spelling/edit_text.hpp"
#include "core/plan/spelling/loader_settings.hpp"
#include "core/plan/spelling/rule_text.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

constexpr auto action_names = std::to_array<std::string_view>({"skip", "keep", "only"});
constexpr auto overflow_names = std::to_array<std::string_view>({"refuse", "grow", "evict"});

template <Mark::Action Action>
void add_mark(Recipe& recipe, std::string_view pattern)
{
    recipe.marks.push_back({Action, std::string(pattern)});
}

void set_ranks(Recipe& recipe, std::string_view text)
{
    if (parse_integer(text).value_or(0) < 1) {
        fail(ErrorKind::Usage, "'{}' is not a number of ranks; give a whole number from 1", text);
    }
    recipe.mesh = Mesh::parse(text);
}

template <auto Rules, auto Parse>
void add_rule(Recipe& recipe, std::string_view text)
{
    (recipe.*Rules).push_back(Parse(text));
}

void set_cut(Recipe& recipe, std::string_view text)
{
    recipe.cut = cut_rule_named(keyword_of(text));
    if (!recipe.cut) {
        fail(ErrorKind::Usage, "'{}' is not a cutting rule; use ceiling, balanced or exact", text);
    }
}

void set_format(Recipe& recipe, std::string_view text)
{
    if (keyword_of(text).empty()) {
        fail(ErrorKind::Usage, "the name of the format is empty");
    }
    recipe.format = output_traits(keyword_of(text)).name;
}

std::string format_help()
{
    std::vector<std::string> names(output_format_names().begin(), output_format_names().end());
    names.front() += " (the default)";
    names.push_back(fmt::format("{} (as its trainer saved it)", same_format));
    return fmt::format("The output format: {} or {}", join(std::span(names).first(names.size() - 1), ", "),
                       names.back());
}

/// An edit belongs to the source that was named last.
template <Edit::Kind Kind>
void add_edit(Recipe& recipe, std::string_view text)
{
    Edit edit{Kind, std::string(text)};
    if (const EditTerms terms = parse_edit(edit); terms.to_like) {
        edit.text = terms.subject + "=like";
    }
    (recipe.fallbacks.empty() ? recipe.edits : recipe.fallbacks.back().edits).push_back(edit);
}

std::string location_from(std::string_view text)
{
    if (text.empty()) {
        fail(ErrorKind::Usage, "the path of the checkpoint is empty");
    }
    return std::string(text);
}

template <auto Flag>
void set_recipe_flag(Recipe& recipe, std::string_view text)
{
    recipe.*Flag = parse_flag(text);
}

IdTableRule parse_id_table_rule(std::string_view text)
{
    const auto at = text.find('=');
    const std::int64_t number = parse_integer(text.substr(at + 1)).value_or(0);
    if (number < 1) {
        fail(ErrorKind::Usage, "'{}' is not a positive 64-bit integer, or TABLE=N", text);
    }
    return {std::string(at == std::string_view::npos ? "*" : text.substr(0, at)), number};
}

std::string text_of(const IdTableRule& rule)
{
    return fmt::format("{}{}", rule.pattern == "*" ? "" : rule.pattern + "=", rule.number);
}

void set_on_overflow(Recipe& recipe, std::string_view text)
{
    const auto policy = enum_named<OverflowPolicy>(overflow_names, keyword_of(text));
    if (!policy) {
        fail(ErrorKind::Usage, "'{}' is not a choice; use refuse, grow or evict", text);
    }
    recipe.on_overflow = *policy;
}

void set_tied(Recipe& recipe, std::string_view text)
{
    if (keyword_of(text) != "both" && keyword_of(text) != "one") {
        fail(ErrorKind::Usage, "'{}' is not a choice; use both or one", text);
    }
    recipe.one_of_tied = keyword_of(text) == "one";
}

void set_max_shard_size(Recipe& recipe, std::string_view text)
{
    recipe.max_shard_bytes = parse_size_bytes(text);
    if (recipe.max_shard_bytes == 0) {
        fail(ErrorKind::Usage, "a shard file needs room for at least one byte");
    }
}

template <auto Text>
void set_recipe_text(Recipe& recipe, std::string_view text)
{
    if (trim(text).empty()) {
        fail(ErrorKind::Usage, "its value is empty");
    }
    recipe.*Text = text;
}

constexpr auto options = std::to_array<RecipeOption>({
    {"as", "LAYOUT", "Convert the model: hf, megatron, torchtitan, torchtitan-fused, meta, or a layout's file", false,
     set_recipe_text<&Recipe::to_layout>},
    {"from", "LAYOUT", "The layout that the model is in, if it is not to be recognised", false,
     set_recipe_text<&Recipe::from_layout>},
    {"config", "FILE", "The model's config.json, or its folder", false, set_recipe_text<&Recipe::config>},
    {"layers", "N,N-N,...", "Keep these layers of the model, and number them anew", false,
     set_recipe_text<&Recipe::layers>},
    {"merge", "RULE", merge_help, true, add_rule<&Recipe::merge, parse_merge_rule>},
    {"step", "", step_help, false, set_recipe_flag<&Recipe::step>},
    {"skip", "PATTERN", "Make the matching leaves Placeholders", true, add_mark<Mark::Action::Skip>},
    {"keep", "PATTERN", "Take an earlier mark back", true, add_mark<Mark::Action::Keep>},
    {"only", "PATTERN", "Make everything that no --only names a Placeholder", true, add_mark<Mark::Action::Only>},
    {"ranks", "N", "Cut for N ranks: the mesh ranks=N", false, set_ranks},
    {"mesh", "AXIS=N,...", "Cut for this mesh, such as dp=4,tp=2", false,
     [](Recipe& recipe, std::string_view text) { recipe.mesh = Mesh::parse(text); }},
    {"shard", "PATTERN=AXES", "For each dimension a mesh axis, a+b nested, or - uncut", true,
     add_rule<&Recipe::shard_rules, parse_shard_rule>},
    {"preset", "NAME", "Built-in shard rules: fsdp, llama-tp, llama-fsdp-tp, pipeline or experts", true,
     [](Recipe& recipe, std::string_view text) { recipe.presets.emplace_back(keyword_of(text)); }},
    {"fused", "PATTERN=DIM:N,N,...", "That dimension holds parts of these sizes, each cut on its own", true,
     add_rule<&Recipe::fused_rules, parse_fused_rule>},
    {"place", "PATTERN=RANKS", "Only these ranks hold it: 3, 0-3,7, or pp:1 along an axis", true,
     add_rule<&Recipe::place_rules, parse_place_rule>},
    {"per-rank", "PATTERN=POLICY", "For per-rank state: keep, keep:RANK, copy:RANK, placeholder or replicated", true,
     add_rule<&Recipe::per_rank_rules, parse_per_rank_rule>},
    {"cut", "RULE", "How uneven sizes are cut: ceiling (the default), balanced or exact", false, set_cut},
    {"loader", "NAME=VALUE", "For data-loader state: ranks, batch-size, or torchdata's items, epoch and seed", true,
     add_rule<&Recipe::loader_settings, parse_loader_setting>},
    {"id-hash-size", "[PATTERN=]N", "TorchRec's input_hash_size, by which an id table's ids are routed again", true,
     add_rule<&Recipe::id_hash_sizes, parse_id_table_rule>},
    {"id-buckets", "[PATTERN=]N", "The number of buckets of a hashed id table", true,
     add_rule<&Recipe::id_buckets, parse_id_table_rule>},
    {"on-overflow", "POLICY", "If a rank gets too many ids: refuse (the default), grow or evict", false,
     set_on_overflow},
    {"state-dict", "", "Give a pickled torch module under the names of its state_dict()", false,
     set_recipe_flag<&Recipe::state_dict>},
    {"root", "PATH", "Make that subtree the top of the output", false,
     [](Recipe& recipe, std::string_view text) { recipe.root = text; }},
    {"like", "CKPT", "The tree wanted, layout included: a checkpoint, or the JSON of ls --json", false,
     [](Recipe& recipe, std::string_view text) { recipe.like = location_from(text); }},
    {"strict", "", "Make a conflict of each saved leaf that --like lacks", false, set_recipe_flag<&Recipe::strict>},
    {"fallback", "CKPT", "A further source, for what is still missing or a Placeholder", true,
     [](Recipe& recipe, std::string_view text) { recipe.fallbacks.push_back({location_from(text)}); }},
    {"rename", "REGEX=NEW", R"(Change the paths of the source named last; \1 is a group)", true,
     add_edit<Edit::Kind::Rename>},
    {"transpose", "PATTERN=AXES", "Reorder the dimensions, as in 1,0", true, add_edit<Edit::Kind::Transpose>},
    {"reshape", "PATTERN=SIZES", "The same elements in another shape; one size may be -1", true,
     add_edit<Edit::Kind::Reshape>},
    {"resize", "PATTERN=SIZES|like", "Cut, or pad with zeros, at the high end; - keeps a size", true,
     add_edit<Edit::Kind::Resize>},
    {"split", "NAME=DIM:PARTS", "Make several tensors of one, as in qkv=0:q,k,v or q@512,k@128,v@128", true,
     add_edit<Edit::Kind::Split>},
    {"concat", "NAME=DIM:PARTS", "Make one tensor of several, as in qkv=0:q,k,v", true, add_edit<Edit::Kind::Concat>},
    {"unstack", "NAME=DIM:PART", "One tensor for each index, as in layers=0:layers.{}", true,
     add_edit<Edit::Kind::Unstack>},
    {"stack", "NAME=DIM:PART", "One tensor of numbered ones, as in layers=0:layers.{}", true,
     add_edit<Edit::Kind::Stack>},
    {"drop", "REGEX", "Leave out the paths that match by then, with no Placeholder", true, add_edit<Edit::Kind::Drop>},
    {"copy", "PATH=NEW", "Write a tensor under a second path too", true, add_edit<Edit::Kind::Copy>},
    {"tie", "PATH=OTHER", "Leave a tensor out, provided that it equals the other", true, add_edit<Edit::Kind::Tie>},
    {"package", "JSON", "The files that go around the weights, as convert saves them in a recipe", false,
     set_recipe_text<&Recipe::package>},
    {"dequantize", "DTYPE", dequantize_help, false, set_dequantize},
    {"average", "CKPT", "Average the source with this checkpoint too", true,
     [](Recipe& recipe, std::string_view text) { recipe.computing.averaged.push_back(location_from(text)); }},
    {"last", "N", "Average the last N steps of the run, up to the source", false, set_last_steps},
    {"weights", "W,W,...", "The weight of each in that average; they need not sum to 1", false, set_weights},
    {"ema", "BETA", "Make it a moving average with this decay", false, set_ema},
    {"adapter", "FOLDER", "Merge this PEFT LoRA adapter into the weights", true,
     [](Recipe& recipe, std::string_view text) { recipe.computing.adapters.push_back(location_from(text)); }},
    {"quantize", "fp8[:RxC]", "Make linear layers float8, with a scale for each block; 128x128 by default", false,
     set_quantize},
    {"cast", "PATTERN=DTYPE", "Change the dtype; a cast to a float type touches only floats", true,
     add_rule<&Recipe::casts, parse_cast_rule>},
    {"dtype", "DTYPE", "Short for --cast '*=DTYPE'", false,
     [](Recipe& recipe, std::string_view text) { recipe.casts.push_back(parse_cast_rule(fmt::format("*={}", text))); }},
    {"tied", "both|one", "Write all of a set of tied tensors (the default), or only the first", false, set_tied},
    {"to", "FORMAT", {} /* See recipe_options(). */, false, set_format},
    {"max-shard-size", "SIZE", "The largest file of a Hugging Face folder; 5GB by default", false, set_max_shard_size},
});

} // namespace

std::span<const RecipeOption> recipe_options()
{
    static const std::string help = format_help();
    static const auto with_help = [] {
        auto all = options;
        std::ranges::find(all, "to", &RecipeOption::name)->help = help;
        return all;
    }();
    return with_help;
}

void apply_option(Recipe& recipe, std::string_view name, std::string_view value)
{
    const auto* const option = std::ranges::find(options, name, &RecipeOption::name);
    if (option == options.end()) {
        std::array<std::string_view, options.size()> names;
        std::ranges::transform(options, names.begin(), &RecipeOption::name);
        fail(ErrorKind::Usage, "there is no recipe option '{}'{}", name, did_you_mean(name, names));
    }
    with_context(option_name(std::string(name)), [&] {
        if (!is_utf8(value)) {
            fail(ErrorKind::Usage, "'{}' is not UTF-8", without_secrets(value));
        }
        option->apply(recipe, value);
    });
}

std::vector<OptionValue> options_of(const Recipe& recipe)
{
    std::vector<OptionValue> values;
    const auto add_all = [&](const char* name, const auto& rules) {
        for (const auto& rule : rules) {
            values.push_back({name, text_of(rule)});
        }
    };
    add_all("merge", recipe.merge);
    if (recipe.step) {
        values.push_back({"step", "true"});
    }
    if (recipe.mesh) {
        const bool is_count = recipe.mesh->axes().size() == 1 && recipe.mesh->find("ranks");
        values.push_back(is_count ? OptionValue{"ranks", std::to_string(recipe.mesh->ranks())}
                                  : OptionValue{"mesh", recipe.mesh->to_string()});
    }
    for (const Mark& mark : recipe.marks) {
        values.push_back({std::string(action_names[static_cast<std::size_t>(mark.action)]), mark.pattern});
    }
    for (const std::string& preset : recipe.presets) {
        values.push_back({"preset", preset});
    }
    add_all("shard", recipe.shard_rules);
    add_all("fused", recipe.fused_rules);
    add_all("place", recipe.place_rules);
    add_all("per-rank", recipe.per_rank_rules);
    if (recipe.cut) {
        values.push_back({"cut", std::string(name_of(*recipe.cut))});
    }
    for (const auto& [name, value] : recipe.loader_settings) {
        values.push_back({"loader", name + "=" + value});
    }
    add_all("id-hash-size", recipe.id_hash_sizes);
    add_all("id-buckets", recipe.id_buckets);
    if (recipe.on_overflow != OverflowPolicy::Refuse) {
        values.push_back({"on-overflow", std::string(overflow_names[static_cast<std::size_t>(recipe.on_overflow)])});
    }
    if (recipe.state_dict) {
        values.push_back({"state-dict", "true"});
    }
    if (recipe.root) {
        values.push_back({"root", *recipe.root});
    }
    if (!recipe.like.empty()) {
        values.push_back({"like", recipe.like});
    }
    if (recipe.strict) {
        values.push_back({"strict", "true"});
    }
    const auto add_edits = [&](const std::vector<Edit>& edits) {
        for (const Edit& edit : edits) {
            values.push_back({std::string(name_of(edit.kind)), edit.text});
        }
    };
    add_edits(recipe.edits);
    for (const Fallback& fallback : recipe.fallbacks) {
        values.push_back({"fallback", fallback.location});
        add_edits(fallback.edits);
    }
    add_options_of(recipe.computing, values);
    add_all("cast", recipe.casts);
    if (recipe.one_of_tied) {
        values.push_back({"tied", "one"});
    }
    if (recipe.max_shard_bytes) {
        values.push_back({"max-shard-size", std::to_string(*recipe.max_shard_bytes)});
    }
    for (const auto& [name, text] : {std::pair("as", &recipe.to_layout), std::pair("from", &recipe.from_layout),
                                     std::pair("config", &recipe.config), std::pair("layers", &recipe.layers),
                                     std::pair("package", &recipe.package)}) {
        if (!text->empty()) {
            values.push_back({name, *text});
        }
    }
    if (!recipe.format.empty()) {
        values.push_back({"to", recipe.format});
    }
    constexpr auto naming_files =
        std::to_array<std::string_view>({"like", "fallback", "average", "adapter", "config", "as", "from"});
    for (auto& [name, value] : values) {
        if (std::ranges::count(naming_files, name) > 0) {
            value = without_secrets(value);
        }
    }
    return values;
}

std::string command_line(const Recipe& recipe, std::string_view source, std::string_view destination)
{
    const auto file_word = [](std::string_view file) {
        return shell_quote(fmt::format("{}{}", file.starts_with('-') ? "./" : "", without_secrets(file)));
    };
    const bool converts = !recipe.to_layout.empty() || !recipe.package.empty();
    std::string line = fmt::format("shardscope {} {} {}", converts ? "convert" : (recipe.mesh ? "reshard" : "restore"),
                                   file_word(source), file_word(destination));
    for (const auto& [name, value] : options_of(recipe)) {
        line += " --" + name;
        if (!std::ranges::find(options, name, &RecipeOption::name)->value_name.empty()) {
            line += (value.starts_with('-') ? "=" : " ") + shell_quote(value);
        }
    }
    return line;
}

} // namespace shardscope
