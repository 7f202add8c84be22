#include "core/run/compute/quantising.hpp"

#include "core/families/weights.hpp"
#include "core/model/damage.hpp"
#include "core/model/dotted_path.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/left_out.hpp"
#include "core/run/compute/dequantising.hpp"
#include "core/run/compute/layer_kinds.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <utility>

namespace shardscope::compute {
namespace {

/// Embeddings, heads, norms and routers, and the layers that transformers never makes FP8, whatever a config says.
bool stays_unquantised(const std::string& layer)
{
    static const RE2 form(
        R"((?i)emb[^.]*$|norm[^.]*$|(?:^|\.)(?:router|pooler|classifier|cls|lm_head)(?:\.|$)|^output$|)"
        R"((?:^|\.)(?:wte|wpe|transformer\.w|shared|head|score|gate|shared_expert_gate|relative_attention_bias)$|)"
        R"(DenseReluDense\.wo$|indexer\.weights_proj$|(?:^|\.)qformer\.|\.head\.attention\.out_proj$)",
        RE2::Latin1);
    return RE2::PartialMatch(layer, form);
}

/// The module that transformers would make FP8 to hold the tensor, or nothing. It takes a layer's experts as one.
std::string module_of(const Leaf& leaf)
{
    const std::string name = dotted_path(leaf.path);
    if (!leaf.type || leaf.rank || !is_plain_float(leaf.type->dtype) || families::is_trainers_own(name)) {
        return {};
    }
    const std::size_t dimensions = leaf.type->shape.size();
    if (const auto at = name.find(".experts."); at != std::string::npos && dimensions >= 2) {
        return name.substr(0, at) + ".experts";
    }
    static const RE2 granites(R"((.*\.block_sparse_moe)\.(?:input|output)_linear\.weight)", RE2::Latin1);
    if (std::string layer; dimensions == 3 && RE2::FullMatch(name, granites, &layer)) {
        return layer + ".experts";
    }
    return dimensions == 2 && name.ends_with(".weight") ? name.substr(0, name.rfind('.')) : "";
}

/// A tied head has no tensor of its own, but must be named all the same, or it would be made FP8.
std::set<std::string> heads_of(const Json& config)
{
    static constexpr auto others = std::to_array<std::pair<const char*, const char*>>({
        {"bert|big_bird|deberta(-v2)?|ernie|fnet|layoutlm|megatron-bert|mobilebert|roformer", "cls"},
        {"albert", "predictions"},
        {"biogpt|trocr", "output_projection"},
        {"convbert|electra", "generator_lm_head"},
        {"distilbert", "vocab_projector"},
        {"gpt_neox_japanese", "embed_out"},
        {"modernbert(-decoder)?", "decoder"},
        {"whisper", "proj_out"},
    });
    std::set<std::string> heads{"lm_head"};
    const Json family = config.value("model_type", Json());
    for (const auto& [families, head] : others) {
        if (family.is_string() && RE2::FullMatch(family.get<std::string>(), families)) {
            heads.insert(head);
        }
    }
    return heads;
}

void require_unquantised(const Tree& tree)
{
    for (const auto& [position, scheme] : quantised_weights(tree)) {
        if (const Slot& slot = tree.slots[position]; slot.is_usable()) {
            fail(ErrorKind::Usage, "{} of {} is quantised already ({}); to quantise it anew, add {}", named(slot.leaf),
                 file_name(tree.frame.location), scheme, remedy("dequantize", "bfloat16"));
        }
    }
}

/// The modules to leave alone. Warns of those that the blocks do not divide, and throws if that is all of them.
std::set<std::string> choose_left_alone(Table& table, const Tree& tree, const Shape& block, const Json& config)
{
    std::set<std::string> left = heads_of(config);
    std::set<std::string> wanted;
    std::vector<std::string_view> uneven;
    Shape dividing = block;
    for (const Slot& slot : tree.slots) {
        const std::string module = module_of(slot.leaf);
        if (module.empty()) {
            continue;
        }
        const Shape& shape = slot.leaf.type.value().shape;
        if (stays_unquantised(module) || is_conv1d(module, config) || shape.size() != 2 ||
            !slot.leaf.path.ends_with("weight") || element_count(shape) == 0) {
            left.insert(module);
        } else if (shape[0] % block[0] != 0 || shape[1] % block[1] != 0) {
            left.insert(module);
            uneven.emplace_back(slot.leaf.path);
            dividing = {std::gcd(dividing[0], shape[0]), std::gcd(dividing[1], shape[1])};
        } else {
            wanted.insert(module);
        }
    }
    for (const std::string& module : wanted) { // transformers leaves alone what starts or ends with a listed name.
        if (std::ranges::any_of(left,
                                [&](const auto& name) { return module.starts_with(name) || module.ends_with(name); })) {
            left.insert(module);
        }
    }
    const Message smaller = remedy("quantize", "fp8:" + join(dividing, "x"));
    if (std::ranges::includes(left, wanted)) {
        throw Error(uneven.empty() ? say("{} has no weight of a linear layer for {} to act on",
                                         file_name(tree.frame.location), option_name("quantize"))
                                   : say("blocks of {} divide no linear layer of {}; use {}", join(block, "x"),
                                         file_name(tree.frame.location), smaller),
                    ErrorKind::Usage);
    }
    if (!uneven.empty()) {
        table.notify(say("blocks of {} do not divide {}, which stay as they are; {} would take them in",
                         join(block, "x"), subtrees_of(uneven), smaller),
                     Notice::Level::Warning);
    }
    return left;
}

} // namespace

void quantise(Table& table, Tree& tree, const Shape& block, const Json& config)
{
    require_unquantised(tree);
    const std::set<std::string> left = choose_left_alone(table, tree, block, config);
    std::size_t count = 0;
    for (Slot& slot : std::exchange(tree.slots, {})) {
        const std::string module = module_of(slot.leaf);
        if (module.empty() || left.contains(module) || !slot.is_usable()) {
            tree.slots.push_back(std::move(slot));
            continue;
        }
        const Shape shape = slot.leaf.type.value().shape;
        const LeafRef weight = slot.data.value();
        slot.result.has_fixed_dtype = true;
        Slot scales{.leaf = {.path = slot.leaf.path + "_scale_inv"}, .result = {.has_fixed_dtype = true}};
        table.give(scales,
                   table.add({.operation = Operation::Fp8Scales,
                              .type = {DType::Float32, {shape[0] / block[0], shape[1] / block[1]}},
                              .operands = {weight},
                              .sizes = block}),
                   "scales of blocks of " + join(block, "x"));
        table.give(slot,
                   table.add({.operation = Operation::Fp8Codes,
                              .type = {DType::Float8E4M3Fn, shape},
                              .operands = {weight},
                              .sizes = block}),
                   fmt::format("quantised from {}", name_of(slot.leaf.type->dtype)));
        tree.slots.push_back(std::move(slot));
        tree.slots.push_back(std::move(scales));
        ++count;
    }
    if (config.value("model_type", Json()) == "falcon") {
        table.notify("transformers has no FP8 form of Falcon's layers, so load the result there only with "
                     "FineGrainedFP8Config(dequantize=True)",
                     Notice::Level::Warning);
    }
    table.change_config(families::quantisation_key, {{"quant_method", "fp8"},
                                                     {"fmt", "e4m3"},
                                                     {"activation_scheme", "dynamic"},
                                                     {"weight_block_size", block},
                                                     {"modules_to_not_convert", left}});
    table.notify(say("quantising {} to float8_e4m3fn in blocks of {}", count_of(count, "weight"), join(block, "x")));
}

} // namespace shardscope::compute
