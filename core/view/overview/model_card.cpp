#include "core/view/overview/model_card.hpp"

#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/breakdown.hpp"
#include "core/view/tree/outline_rows.hpp"
#include "core/view/tree/selection_presets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

namespace shardscope {
namespace {

constexpr auto share_shades = std::to_array<Shade>({{0x3f7fbf, 0x5a9be0},
                                                    {0x4fb3a9, 0x4fbfb2},
                                                    {0x8d78c9, 0xa08be0},
                                                    {0xe0b04f, 0xd9b25f},
                                                    {0xd483a8, 0xd98cb0},
                                                    unknown_shade});

/// The first of whose words a path holds one.
constexpr auto share_kinds = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"norms", "norm ln_"},
    {"experts", "expert _exps"},
    {"attention", "attn attention"},
    {"MLP", "mlp ffn feed_forward"},
    {"embeddings", "embed embd wte wpe lm_head output_layer output.weight"},
});

/// By what the tensors do or, if the names of most weights say nothing, by the top folders.
std::vector<Portion> shares_of(const Outline& outline)
{
    std::vector<Portion> portions;
    portions.reserve(share_kinds.size() + 2);
    for (const auto& [name, words] : share_kinds) {
        portions.push_back({.name = std::string(name)});
    }
    portions.push_back({.name = "other"});
    portions.push_back({.name = "training state"});
    for (const Leaf& leaf : outline.checkpoint().leaves) {
        const std::string path = lower_case(leaf.path);
        const auto* const kind = std::ranges::find_if(share_kinds, [&](const auto& row) {
            return std::ranges::any_of(split(row.second, ' '),
                                       [&](std::string_view word) { return path.find(word) != std::string::npos; });
        });
        (is_training_state(leaf) ? portions.back() : portions[kind - share_kinds.begin()]).size_bytes +=
            leaf.size_bytes();
    }
    if (2 * portions[share_kinds.size()].size_bytes > outline[root_node].size_bytes - portions.back().size_bytes) {
        const bool has_one_top = outline.size() > 2 && outline[1].end == outline.size();
        return breakdown(outline, has_one_top ? 1 : root_node, Grouping::ByChild);
    }
    std::erase_if(portions, [](const Portion& portion) { return portion.size_bytes == 0; });
    std::ranges::stable_sort(portions, std::greater<>(), &Portion::size_bytes);
    return portions;
}

struct HealthSum {
    std::uint64_t size_bytes = 0;
    std::size_t unreadable = 0;
    std::size_t not_finite = 0;

    void add(const Survey& survey, NodeId leaf)
    {
        size_bytes += survey.outline()[leaf].size_bytes;
        unreadable += survey.damaged(leaf);
        not_finite += has_non_finite(survey.statistics(leaf)) ? 1 : 0;
    }

    [[nodiscard]] std::string trouble() const
    {
        std::vector<std::string> parts{unreadable > 0 ? count_of(unreadable, "unreadable leaf", "unreadable leaves")
                                                      : "",
                                       not_finite > 0 ? count_of(not_finite, "tensor") + " with NaN or infinity" : ""};
        std::erase(parts, "");
        return join(parts, ", ");
    }
};

std::vector<Swatch> health_of(const Survey& survey)
{
    const Outline& outline = survey.outline();
    const StepContents none;
    const StepContents& step = outline.checkpoint().step ? *outline.checkpoint().step : none;
    HealthSum whole;
    std::vector<HealthSum> members(step.members.size());
    for (NodeId node = 0; node < outline.size(); ++node) {
        if (const Leaf* leaf = outline.leaf(node)) {
            whole.add(survey, node);
            if (const auto member = step.member_with(leaf->path)) {
                members[*member].add(survey, node);
            }
        }
    }
    std::vector<std::string> faults = survey.file_faults();
    for (const Message& fault : step.faults) {
        faults.push_back(worded(fault, survey.face()));
    }
    const bool is_read = survey.is_scanned() || !survey.verdict().empty();
    const Shade calm = is_read ? good_shade : unknown_shade;
    const char* const all_well = survey.is_scanned() ? "Readable and finite"
                                 : is_read           ? "Verified"
                                                     : "No damage seen; data not read yet";
    const std::string trouble = whole.trouble().empty() && !faults.empty() ? faults.front() : whole.trouble();
    faults.push_back(survey.verdict());
    std::vector<Swatch> health{{trouble.empty() ? calm : bad_shade, printable(trouble.empty() ? all_well : trouble),
                                printable(trim(join(faults, " ")))}};
    for (std::size_t i = 0; i < members.size(); ++i) {
        const StepMember& member = step.members[i];
        const std::string fault = member.format.empty() ? "cannot be opened" : members[i].trouble();
        const std::string size = members[i].size_bytes > 0 ? " " + format_bytes(members[i].size_bytes) : "";
        const std::string name = !member.label().empty() ? member.label() : member.key.empty() ? "model" : member.key;
        health.push_back({fault.empty() ? calm : bad_shade, printable(name + (fault.empty() ? size : ": " + fault)),
                          printable(member.format)});
    }
    return health;
}

} // namespace

ModelCard model_card(const Survey& survey)
{
    const Outline& outline = survey.outline();
    const OutlineNode& root = outline[root_node];
    const auto& step = outline.checkpoint().step;
    constexpr std::string_view dot = " · ";
    const std::string model = printable(survey.model());
    const std::size_t cut = model.find(dot);
    ModelCard card{.title = model.substr(0, cut), .health = health_of(survey)};
    if (model.empty()) {
        card.title =
            step ? printable("A step of " + step->trainer) : "A tree of " + count_of(root.leaves, "leaf", "leaves");
    }
    card.facts = cut != std::string::npos
                     ? model.substr(cut + dot.size())
                     : count_of(root.parameters, "parameter") + std::string(dot) + format_bytes(root.size_bytes);
    const std::vector<Portion> portions = largest_portions(shares_of(outline), share_shades.size());
    for (const Portion& portion : portions) {
        const double fraction = static_cast<double>(portion.size_bytes) / static_cast<double>(root.size_bytes);
        card.shares.push_back({share_shades.at(card.shares.size()),
                               portion.name + " " + format_bytes(portion.size_bytes),
                               fmt::format("{:.1f}% of the bytes", 100 * fraction)});
        card.fractions.push_back(fraction);
    }
    return card;
}

} // namespace shardscope
