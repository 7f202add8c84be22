#include "core/view/plan/fixes.hpp"

#include "core/model/text.hpp"
#include "core/plan/messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <string_view>
#include <utility>

namespace shardscope {
namespace {

struct FixWords {
    std::string_view option;
    /// For a remedy that is complete; {} is its value. Empty if the option is never set on a message's word.
    std::string_view apply;
    /// For one that is not. Empty if the option takes no value.
    std::string_view ask;
    Fix::Kind asking = Fix::Kind::Show;
};

constexpr auto fix_words = std::to_array<FixWords>({
    {"skip", "Leave out {}", "Choose what to leave out"},
    {"cast", "Cast {}", "Choose a dtype"},
    {"to", "Write as {}", "Choose a format"},
    {"dequantize", "Dequantise to {}", "Choose a dtype"},
    {"quantize", "Quantise as {}", "Choose the blocks"},
    {"per-rank", "Per-rank state: {}", "Choose for per-rank state"},
    {"resize", "Resize {}", "Add a rule to resize"},
    {"transpose", "Transpose {}", "Add a rule to transpose"},
    {"rename", "Rename {}", "Add a rule to rename"},
    {"on-overflow", "On overflow, {}", "Choose for an overflow"},
    {"state-dict", "Use the names of its state_dict()"},
    {"overwrite", "Overwrite it"},
    {"config", {}, "Choose the config's folder…", Fix::Kind::Choose},
    {"adapter", {}, "Choose the adapter…", Fix::Kind::Choose},
    {"average", {}, "Choose a checkpoint to average…", Fix::Kind::Choose},
    {"like", {}, "Choose the target…", Fix::Kind::Choose},
    {"mesh", {}, "Change the mesh"},
    {"merge", {}, "Join ranks…"},
    {"as", {}, "Choose a layout"},
    {"last", {}, "Change the number of steps"},
    {"shard", {}, "Say how to cut it"},
    {"fused", {}, "Declare its fused parts"},
    {"root", {}, "Choose the root"},
    {"from", {}, "Name the saved layout"},
    {"id-hash-size", {}, "Give the hash size"},
    {"id-buckets", {}, "Give the number of buckets"},
    {"max-shard-size", {}, "Give a file size"},
});

/// For a value of the per-rank option that ends so; {} is the pattern before it.
constexpr auto policy_words = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"=keep:0", "Give new ranks a copy of rank 0's {}"},
    {"=keep", "Let each rank keep its {}"},
    {"=copy:0", "Use rank 0's {}"},
});

const FixWords* words_for(std::string_view option)
{
    const auto* const found = std::ranges::find(fix_words, option, &FixWords::option);
    return found == fix_words.end() ? nullptr : found;
}

} // namespace

Fix fix_of(const Remedy& remedy)
{
    const FixWords* const words = words_for(remedy.option);
    if (words == nullptr) {
        return {Fix::Kind::Show, "Open the rules", {remedy}};
    }
    if (words->apply.empty() || (remedy.value.empty() && !words->ask.empty())) {
        return {words->asking, std::string(words->ask), {{remedy.option, {}}}};
    }
    std::string_view form = words->apply;
    std::string_view value = remedy.value;
    for (const auto& [ending, phrase] : policy_words) {
        if (remedy.option == "per-rank" && remedy.value.ends_with(ending)) {
            form = phrase;
            value.remove_suffix(ending.size());
        }
    }
    return {Fix::Kind::Apply,
            printable(fmt::format(fmt::runtime(form), value)),
            {{remedy.option, words->ask.empty() ? "true" : remedy.value}}};
}

std::vector<Fix> fixes_for(const Message& message)
{
    std::vector<Fix> fixes;
    for (const Remedy& remedy : message.remedies()) {
        if (words_for(remedy.option) != nullptr) {
            fixes.push_back(fix_of(remedy));
        }
    }
    return fixes;
}

std::vector<Fix> fixes_for(const PlanPreview& preview, std::size_t problem)
{
    constexpr std::size_t most_problems = 1000;
    const std::span problems(preview.check().problems);
    if (problem >= problems.size()) {
        return {};
    }
    std::vector<Fix> fixes = fixes_for(details_of(problems[problem]));
    const auto first = std::ranges::find(fixes, Fix::Kind::Apply, &Fix::kind);
    if (first == fixes.end()) {
        return fixes;
    }
    Fix all;
    std::set<std::string> values;
    for (const Problem& other : problems.first(std::min(problems.size(), most_problems))) {
        // A message's later remedies are alternatives to its first.
        const std::vector<Remedy> offered = details_of(other).remedies();
        const auto alike = std::ranges::find(offered, first->option(), &Remedy::option);
        if (alike != offered.end() && !alike->value.empty() && values.insert(alike->value).second) {
            all.remedies.push_back(*alike);
        }
    }
    if (values.size() > 1) {
        all.label = fmt::format("Likewise for all {}", values.size());
        fixes.insert(first + 1, std::move(all));
    }
    return fixes;
}

} // namespace shardscope
