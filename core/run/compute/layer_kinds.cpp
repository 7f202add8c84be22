#include "core/run/compute/layer_kinds.hpp"

#include <re2/re2.h>

namespace shardscope::compute {

bool is_word_embedding(const std::string& name)
{
    static const RE2 form(R"((?:.*\.)?(?:embed_tokens|wte|word_embeddings|embed_in|tok_embeddings|tokens_embed|shared|)"
                          R"(backbone\.embeddings|transformer\.w)\.weight)",
                          RE2::Latin1);
    return RE2::FullMatch(name, form);
}

bool is_head_tensor(const std::string& name)
{
    static const RE2 form(R"((?:.*\.)?(?:lm_head|embed_out)\.(?:weight|bias))", RE2::Latin1);
    return RE2::FullMatch(name, form);
}

bool is_conv1d(const std::string& layer, const Json& config)
{
    static const RE2 family(R"(.(?:gpt2|openai-gpt|imagegpt|decision_transformer|clvp).)");
    static const RE2 name(R"((?:.*\.)?(?:c_attn|q_attn|c_proj|c_fc))", RE2::Latin1);
    return RE2::FullMatch(layer, name) && RE2::FullMatch(config.value("model_type", Json()).dump(), family);
}

bool is_transposed(const std::string& layer, const Adapter& adapter, const Json& config,
                   const std::function<Shape(const std::string&)>& shape_of)
{
    static const RE2 gpt2_like(R"((.*\.)(?:c_attn|q_attn|c_proj|c_fc2?))", RE2::Latin1);
    static const RE2 head(R"((?:.*\.)?(?:lm_head|score|classifier))", RE2::Latin1);
    static const RE2 linear(R"(.*\.(?:(?:[qkvo]|out|gate|up|down)_proj|query|key|value|dense))", RE2::Latin1);
    if (is_conv1d(layer, config)) {
        return true;
    }
    if (std::string block; RE2::FullMatch(layer, gpt2_like, &block)) {
        for (const char* widening : {"c_attn.weight", "c_fc.weight"}) {
            if (const Shape shape = shape_of(block + widening); shape.size() == 2 && shape[0] != shape[1]) {
                return shape[0] < shape[1];
            }
        }
    }
    return adapter.fan_in_fan_out && !RE2::FullMatch(layer, head) &&
           !(config.contains("model_type") && RE2::FullMatch(layer, linear));
}

} // namespace shardscope::compute
