#include "core/session/rule_list.hpp"

#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/session/node_renames.hpp"
#include "core/session/reshard_fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace shardscope {
namespace {

struct RuleWords {
    std::string_view option;
    /// {0} is the subject and {1} the setting.
    std::string_view phrase;
    /// Empty for a side that the rule lacks.
    std::string_view subject;
    std::string_view setting;
    /// Parted by spaces.
    std::string_view choices;
    /// Rules of one series act in their order. It is the option itself unless given.
    std::string_view series;
};

constexpr std::string_view float_names = "bfloat16 float16 float32";
constexpr std::string_view layout_words = "hf megatron torchtitan torchtitan-fused meta";

constexpr auto rule_words = std::to_array<RuleWords>({
    {"as", "Convert the model to the {1} layout", "", "Layout", layout_words},
    {"from", "Read the model as the {1} layout", "", "Layout", layout_words},
    {"config", "Take the model's config from {1}", "", "File"},
    {"layers", "Keep only layers {1}, numbered anew", "", "Layers"},
    {"merge", "Join the ranks' pieces: {1}", "", "Rule"},
    {"step", "Open the whole training step"},
    {"skip", "Make {1} a Placeholder", "", "Path", "", "marks"},
    {"keep", "Keep {1} after all", "", "Path", "", "marks"},
    {"only", "Keep only {1}", "", "Path", "", "marks"},
    {"ranks", "Cut for {1} ranks", "", "Ranks"},
    {"mesh", "Cut for the mesh {1}", "", "Mesh"},
    {"shard", "Cut {0} {1}", "Path", "Axes"},
    {"preset", "Cut as the preset {1} does", "", "Preset", "fsdp llama-tp llama-fsdp-tp pipeline experts"},
    {"fused", "Cut each part of {0} on its own: dimension {1}", "Path", "Dimension:sizes"},
    {"place", "Put {0} only on ranks {1}", "Path", "Ranks"},
    {"per-rank", "For each rank's own {0}: {1}", "Path", "Policy", "keep copy:0 placeholder replicated"},
    {"cut", "Cut uneven sizes by the {1} rule", "", "Rule", "ceiling balanced exact"},
    {"loader", "Set the data loader's {0} to {1}", "Name", "Value"},
    {"id-hash-size", "Route ids by the hash size {1}", "", "Size"},
    {"id-buckets", "Take id tables to have {1} buckets", "", "Buckets"},
    {"on-overflow", "If a rank gets too many ids, {1}", "", "Policy", "refuse grow evict"},
    {"state-dict", "Give a pickled module the names of its state_dict()"},
    {"root", "Make {1} the root", "", "Path"},
    {"like", "Restore into the tree of {1}", "", "Checkpoint"},
    {"strict", "Refuse saved leaves that the target lacks"},
    {"fallback", "Take what is missing from {1}", "", "Checkpoint", "", "edits"},
    {"rename", "Replace {0} in paths with “{1}”", "Expression", "Replacement", "", "edits"},
    {"transpose", "Transpose {0} to the order {1}", "Path", "Order", "1,0", "edits"},
    {"reshape", "Reshape {0} to [{1}]", "Path", "Sizes", "", "edits"},
    {"resize", "Cut or pad {0} to {1}", "Path", "Sizes", "like", "edits"},
    {"split", "Split {0} along dimension {1}", "Name", "Dimension:parts", "", "edits"},
    {"concat", "Join into {0} along dimension {1}", "Name", "Dimension:parts", "", "edits"},
    {"unstack", "Unstack {0} along dimension {1}", "Name", "Dimension:part", "", "edits"},
    {"stack", "Stack into {0} along dimension {1}", "Name", "Dimension:part", "", "edits"},
    {"drop", "Leave out the paths that match {1}", "", "Expression", "", "edits"},
    {"copy", "Write {0} as {1} too", "Path", "Second path", "", "edits"},
    {"tie", "Leave out {0}, which must equal {1}", "Path", "Other path", "", "edits"},
    {"package", "Put the model's files around the weights", "", "JSON"},
    {"dequantize", "Give quantised weights their real values, as {1}", "", "dtype", float_names},
    {"average", "Average with {1}", "", "Checkpoint"},
    {"last", "Average the last {1} steps", "", "Steps"},
    {"weights", "Weigh the average by {1}", "", "Weights"},
    {"ema", "Make it a moving average with decay {1}", "", "Decay"},
    {"adapter", "Merge the adapter {1}", "", "Folder"},
    {"quantize", "Quantise linear layers to {1}", "", "Scheme", "fp8"},
    {"cast", "Cast {0} to {1}", "Path", "dtype", float_names},
    {"dtype", "Cast everything to {1}", "", "dtype", float_names, "cast"},
    {"tied", "Of tied tensors, write {1}", "", "Write", "both one"},
    {"to", "Write the format {1}", "", "Format"},
    {"max-shard-size", "Keep each file within {1}", "", "Size", "2GB 5GB 10GB"},
});

/// A rule in its two sides. `words` is null for an unknown option.
struct SidedRule {
    const RuleWords* words = nullptr;
    std::string subject;
    std::string setting;

    SidedRule(std::string_view option, std::string_view value) : setting(value)
    {
        const auto* const found = std::ranges::find(rule_words, option, &RuleWords::option);
        words = found != rule_words.end() ? found : nullptr;
        if (const auto at = value.find('='); words != nullptr && !words->subject.empty() && at < value.size()) {
            subject = value.substr(0, at);
            setting = value.substr(at + 1);
        }
    }

    [[nodiscard]] std::string_view series() const
    {
        if (words == nullptr) {
            return {};
        }
        return words->series.empty() ? words->option : words->series;
    }
};

/// "by rows over tp and by columns over dp", or nothing if no dimension is cut.
std::string cuts_in_words(std::string_view axes)
{
    constexpr std::array<std::string_view, 2> first_dimensions{"rows", "columns"};
    std::vector<std::string> cuts;
    std::size_t dimension = 0;
    for (const std::string_view axis : split(axes, ',')) {
        if (trim(axis) != "-") {
            cuts.push_back(dimension < first_dimensions.size()
                               ? fmt::format("by {} over {}", first_dimensions.at(dimension), trim(axis))
                               : fmt::format("along dimension {} over {}", dimension, trim(axis)));
        }
        ++dimension;
    }
    return join(cuts, " and ");
}

std::string path_in_words(std::string_view pattern)
{
    return std::string(pattern == "*" ? "everything"
                                      : pattern.substr(0, pattern.size() - (pattern.ends_with('$') ? 1 : 0)));
}

std::string phrase_of_sides(const SidedRule& rule)
{
    const RuleWords& words = *rule.words;
    const std::string subject = words.subject == "Path" ? path_in_words(rule.subject) : rule.subject;
    std::string setting = words.setting == "Path" ? path_in_words(rule.setting) : rule.setting;
    if (words.option == "shard") {
        setting = cuts_in_words(setting);
        if (setting.empty()) {
            return "Replicate " + subject;
        }
    } else if (const auto plain = words.option == "rename" ? plain_rename(subject, setting) : std::nullopt) {
        return fmt::format("Rename {} to {}", plain->first, plain->second);
    } else if (const auto bytes = words.option == "max-shard-size" ? parse_integer(setting) : std::nullopt) {
        setting = format_bytes(static_cast<std::uint64_t>(*bytes));
    }
    return fmt::format(fmt::runtime(words.phrase), subject, setting);
}

std::vector<std::string> lines_of_rules(std::string_view rules)
{
    std::vector<std::string> lines;
    for (const std::string_view line : split(rules, '\n')) {
        if (!trim(line).empty()) {
            lines.emplace_back(trim(line));
        }
    }
    return lines;
}

bool is_sound_rule(const OptionValue& rule)
{
    try {
        Recipe unused;
        apply_option(unused, rule.name, rule.value);
        return true;
    } catch (const Error&) {
        return false;
    }
}

/// A clicked rename is edited by its new name alone.
bool is_clicked_rename(const SidedRule& rule)
{
    return rule.words->option == "rename" && plain_rename(rule.subject, rule.setting);
}

} // namespace

std::string rule_phrase(std::string_view option, std::string_view value)
{
    const SidedRule rule(option, value);
    return rule.words != nullptr ? printable(phrase_of_sides(rule)) : "";
}

std::vector<ListedRule> list_rules(std::string_view rules)
{
    std::vector<ListedRule> list;
    std::string_view last_series;
    for (const std::string& line : lines_of_rules(rules)) {
        const OptionValue option = option_of_line(line);
        const SidedRule rule(option.name, option.value);
        ListedRule listed{.phrase = printable(line), .setting_caption = "Rule", .setting = line};
        if (rule.words != nullptr && is_sound_rule(option)) {
            listed = {.phrase = printable(phrase_of_sides(rule)),
                      .is_sound = true,
                      .subject_caption = std::string(rule.words->subject),
                      .subject = rule.subject,
                      .setting_caption = std::string(rule.words->setting),
                      .setting = rule.setting};
            if (!rule.words->choices.empty()) {
                const std::vector<std::string_view> choices = split(rule.words->choices, ' ');
                listed.choices = {choices.begin(), choices.end()};
            }
            if (is_clicked_rename(rule)) {
                listed.subject_caption.clear();
                listed.setting_caption = "New name";
                listed.setting = plain_rename(rule.subject, rule.setting)->second;
            }
        }
        if (!last_series.empty() && rule.series() == last_series) {
            listed.can_rise = true;
            list.back().can_sink = true;
        }
        last_series = rule.series();
        list.push_back(std::move(listed));
    }
    return list;
}

std::string without_rule(std::string_view rules, std::size_t position)
{
    std::vector<std::string> lines = lines_of_rules(rules);
    if (position < lines.size()) {
        const OptionValue removed = option_of_line(lines[position]);
        lines.erase(lines.begin() + static_cast<std::ptrdiff_t>(position));
        for (std::string& line : lines) {
            const OptionValue option = option_of_line(line);
            if (removed.name == "root" && option.name == "rename" && is_sound_rule(option)) {
                const SidedRule rule(option.name, option.value);
                line = line_of_option({option.name, without_root(rule.subject, removed.value) + '=' + rule.setting});
            }
        }
    }
    return join(lines, "\n");
}

std::string with_rule_moved(std::string_view rules, std::size_t position, bool up)
{
    std::vector<std::string> lines = lines_of_rules(rules);
    if (const std::size_t other = up ? position - 1 : position + 1; std::max(position, other) < lines.size()) {
        std::swap(lines[position], lines[other]);
    }
    return join(lines, "\n");
}

std::string with_rule_edited(std::string_view rules, std::size_t position, std::string_view subject,
                             std::string_view setting)
{
    std::vector<std::string> lines = lines_of_rules(rules);
    if (position < lines.size()) {
        OptionValue option = option_of_line(lines[position]);
        const SidedRule rule(option.name, option.value);
        if (rule.words == nullptr || !is_sound_rule(option)) {
            option = option_of_line(trim(setting));
        } else if (is_clicked_rename(rule)) {
            option.value = fmt::format(R"({}=\1{}\2)", rule.subject, setting);
        } else {
            option.value = rule.words->subject.empty() ? std::string(setting) : fmt::format("{}={}", subject, setting);
        }
        Recipe unused;
        apply_option(unused, option.name, option.value);
        lines[position] = line_of_option(option);
    }
    return join(lines, "\n");
}

} // namespace shardscope
