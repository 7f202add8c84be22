#include "core/formats/megatron/tensor_cuts.hpp"

#include <re2/re2.h>

#include <array>

namespace shardscope::megatron {

Joining tensor_joining(const std::string& path)
{
    struct Rule {
        Rule(const std::string& ending, Joining how)
            : names("model/(?:.*[/.])?(?:" + ending + ")", RE2::Latin1), joining(how)
        {
        }

        RE2 names;
        Joining joining;
    };
    constexpr Joining rows{Joining::Kind::Along, 0};
    constexpr Joining columns{Joining::Kind::Along, 1};
    constexpr Joining copies{Joining::Kind::Replicated};
    static const std::string mlp = R"(mlp\.(?:shared_experts\.|experts\.|experts\.local_experts\.\d+\.)?)";
    static const std::array rules{
        Rule(R"((?:word_embeddings|word_embeddings_for_head|output_layer)[/.]weight)", rows),
        Rule(R"(self_attention\.(?:linear_(?:qkv|q_proj|q_up_proj|kv_up_proj)|query_key_value)\.(?:weight|bias))",
             rows),
        Rule(R"(self_attention\.(?:linear_proj|dense)\.weight)", columns),
        Rule(R"(self_attention\.(?:linear_proj|dense)\.bias)", copies),
        Rule(mlp + R"((?:linear_fc1|dense_h_to_4h)\.(?:weight|bias)\d*)", rows),
        Rule(mlp + R"((?:linear_fc2|dense_4h_to_h)\.weight\d*)", columns),
        Rule(mlp + R"((?:linear_fc2|dense_4h_to_h)\.bias\d*)", copies),
        Rule(R"((?:input|pre_mlp|post_attention|final|q|k|kv)_(?:layer)?norm\.(?:weight|bias))", copies),
        Rule(R"(layer_norm_(?:weight|bias)|position_embeddings[/.]weight)", copies),
        Rule(R"(mlp\.(?:router\.(?:weight|bias|expert_bias)|shared_experts\.gate_weight))", copies),
    };
    for (const Rule& rule : rules) {
        if (RE2::FullMatch(path, rule.names)) {
            return rule.joining;
        }
    }
    return {};
}

std::string second_layer_of(const std::string& path)
{
    static const RE2 first(R"((.*\.)(linear_fc1|dense_h_to_4h)\.(?:weight|bias)(\d*))", RE2::Latin1);
    std::string mlp;
    std::string layer;
    std::string expert;
    if (!RE2::FullMatch(path, first, &mlp, &layer, &expert)) {
        return {};
    }
    return mlp + (layer == "linear_fc1" ? "linear_fc2" : "dense_4h_to_h") + ".weight" + expert;
}

} // namespace shardscope::megatron
