#include "core/run/compute/base_names.hpp"

#include "core/model/dotted_path.hpp"
#include "core/run/compute/layer_kinds.hpp"

#include <algorithm>
#include <tuple>

namespace shardscope::compute {
namespace {

std::vector<Spelling> spellings_for(const Adapter& adapter)
{
    const auto first_key = [](const std::string& name) { return name.substr(0, name.find('.') + 1); };
    const Spelling::value_type text{"model.language_model.", "language_model.model."};
    const Spelling::value_type head{"lm_head.", "language_model.lm_head."};
    return {{},
            // A model with a head has one more key before its names than the same model without.
            {{first_key(adapter.modules.begin()->first), ""}},
            {{first_key(adapter.modules.rbegin()->first), ""}},
            {{"", "model."}},
            {{"", "transformer."}},
            // transformers saves some models under their older names, such as Nemotron-H, LLaVA and Qwen2-VL.
            {{"model.", "backbone."}},
            {text, head, {"model.", ""}},
            {text, head, {"model.vision_tower.", "vision_tower.vision_model."}, {"model.", ""}},
            {{"model.language_model.", "model."}, {"model.", ""}}};
}

std::string respelt(const std::string& name, const Spelling& spelling)
{
    const auto rule = std::ranges::find_if(spelling, [&](const auto& each) { return name.starts_with(each.first); });
    return rule != spelling.end() ? rule->second + name.substr(rule->first.size()) : name;
}

} // namespace

BaseNames::BaseNames(const Tree& tree, const Adapter& adapter)
{
    for (std::size_t i = 0; i < tree.slots.size(); ++i) {
        if (const Slot& slot = tree.slots[i];
            !slot.leaf.rank && slot.leaf.kind != LeafKind::Value && !slot.result.is_stranger) {
            positions_.emplace(dotted_path(slot.leaf.path), i);
        }
    }
    std::ptrdiff_t most = 0;
    for (const Spelling& spelling : spellings_for(adapter)) {
        const auto layers = std::ranges::count_if(adapter.modules, [&](const auto& module) {
            return positions_.contains(respelt(module.first + ".weight", spelling));
        });
        const auto whole = std::ranges::count_if(adapter.replacements, [&](const auto& replacement) {
            return positions_.contains(respelt(replacement.first, spelling));
        });
        if (layers > found_ || (layers == found_ && whole > most)) {
            std::tie(found_, most, spelling_) = std::tie(layers, whole, spelling);
        }
    }
}

std::string BaseNames::in_base(const std::string& name) const
{
    return respelt(name, spelling_);
}

std::optional<std::size_t> BaseNames::only_embedding() const
{
    std::vector<std::size_t> all;
    for (const auto& [name, position] : positions_) {
        if (is_word_embedding(name)) {
            all.push_back(position);
        }
    }
    return all.size() == 1 ? std::optional(all.front()) : std::nullopt;
}

bool fits_names(const Adapter& adapter, const Tree& tree)
{
    return 2 * BaseNames(tree, adapter).found() > adapter.modules.size();
}

} // namespace shardscope::compute
