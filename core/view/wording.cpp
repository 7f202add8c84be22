#include "core/view/wording.hpp"

#include "core/model/say.hpp"
#include "core/model/text.hpp"
#include "core/view/plan/fix_wording.hpp"
#include "core/view/plan/fixes.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace shardscope {
namespace {

using MessagePart = Message::Part;

/// Stands for the control of the options that are typed, one on each line, as `name value`.
constexpr std::string_view in_rules = "Rules";

struct Control {
    std::string_view option;
    std::string_view window = in_rules;
    /// Empty if it is the same as in the window.
    std::string_view page;
};

constexpr auto controls = std::to_array<Control>({
    {"merge", "Join ranks"},
    {"step", "the folder of the step"},
    {"skip"},
    {"keep"},
    {"only"},
    {"ranks", "Mesh"},
    {"mesh", "Mesh"},
    {"shard"},
    {"preset", "Preset"},
    {"fused"},
    {"place"},
    {"per-rank"},
    {"cut", "Cut"},
    {"loader"},
    {"id-hash-size"},
    {"id-buckets"},
    {"on-overflow"},
    {"state-dict"},
    {"root"},
    {"like", "Target"},
    {"strict", "Strict"},
    {"fallback", "Add a source", in_rules},
    {"rename"},
    {"transpose"},
    {"reshape"},
    {"resize"},
    {"split"},
    {"concat"},
    {"unstack"},
    {"stack"},
    {"drop"},
    {"copy"},
    {"tie"},
    {"package"},
    {"as", "Convert to"},
    {"from"},
    {"config", "Config"},
    {"layers"},
    {"cast"},
    {"dtype"},
    {"dequantize"},
    {"average"},
    {"last"},
    {"weights"},
    {"ema"},
    {"adapter"},
    {"quantize"},
    {"tied", "Keep tied tensors once", in_rules},
    {"to", "Format"},
    {"max-shard-size"},
    // These are no part of a recipe.
    {"overwrite", "Overwrite"},
    {"verify", "Verify"},
    {"rank-memory", "Rank memory"},
    {"skip-damaged", "Mark damaged as Placeholder"},
    {"save-plan", "Save plan", "the window's Save plan"},
    {"save-recipe", "Save recipe", "Download recipe"},
    {"rank", "that rank's row in the tree"},
    {"prefix", "the path of one of its steps"},
});

std::string control_text(const MessagePart& part, Face face, const Recipe& recipe, bool has_buttons = false)
{
    if (part.kind == MessagePart::Kind::Remedy && part.name == "skip" && !changes_model(recipe)) {
        return "its tick box in the tree";
    }
    std::string typed = fmt::format("“{}{}{}”", part.name, part.value.empty() ? "" : " ", part.value);
    const auto* const control = std::ranges::find(controls, part.name, &Control::option);
    if (control == controls.end()) {
        return typed;
    }
    const std::string_view name = face == Face::Page && !control->page.empty() ? control->page : control->window;
    if (name == in_rules) {
        if (const std::vector<Fix> fixes = fixes_for(Message({part}, {})); has_buttons && !fixes.empty()) {
            return fmt::format("the button “{}”", fixes.front().label);
        }
        return fmt::format("{} (in {})", typed, name);
    }
    return part.value.empty() ? std::string(name) : fmt::format("{} “{}”", name, part.value);
}

bool is_option_part(const MessagePart& part)
{
    return part.kind == MessagePart::Kind::Option || part.kind == MessagePart::Kind::Remedy;
}

/// For a sentence that has lost its parts on the way, as one in a plan file has.
std::string without_flags(std::string text, Face face, const Recipe& recipe)
{
    for (std::size_t at = 0; (at = text.find("--", at)) != std::string::npos; ++at) {
        const std::size_t end = std::min(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", at), text.size());
        const std::string name = text.substr(at + 2, end - at - 2);
        if ((at == 0 || text[at - 1] == ' ') && has_wording(name)) {
            text.replace(at, end - at, control_text({.kind = MessagePart::Kind::Option, .name = name}, face, recipe));
        }
    }
    return text;
}

std::string with_controls(const Message& message, Face face, const Recipe& recipe, bool has_buttons)
{
    return reworded(message,
                    [&](MessagePart& part) {
                        if (face != Face::CommandLine && is_option_part(part)) {
                            part.text = control_text(part, face, recipe, has_buttons);
                        } else if (face != Face::CommandLine && part.kind == MessagePart::Kind::Text) {
                            part.text = without_flags(part.text, face, recipe);
                        }
                    })
        .text();
}

} // namespace

bool changes_model(const Recipe& recipe)
{
    return !recipe.like.empty() || !recipe.fallbacks.empty() || !recipe.edits.empty() || !recipe.to_layout.empty() ||
           !recipe.layers.empty();
}

bool has_wording(std::string_view option)
{
    return std::ranges::count(controls, option, &Control::option) > 0;
}

std::string worded(const Message& message, Face face, const Recipe& recipe)
{
    return with_controls(message, face, recipe, false);
}

std::string worded_beside_fixes(const Message& message, Face face, const Recipe& recipe)
{
    return with_controls(message, face, recipe, true);
}

std::string worded(const std::exception& error, Face face)
{
    const auto* ours = dynamic_cast<const Error*>(&error);
    return ours != nullptr ? worded(ours->message(), face) : printable(error.what());
}

std::string worded(const Notice& notice, Face face, const Recipe& recipe)
{
    return (notice.level == Notice::Level::Note ? "Note: " : "Warning: ") + worded(notice.message, face, recipe);
}

} // namespace shardscope
