#include "tests/support/models.hpp"

#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "tests/support/files.hpp"
#include "tests/support/tensors.hpp"

#include <QJsonArray>
#include <QJsonDocument>

#include <numeric>

namespace shardscope::test {

void add_counting(NamedNumbers& tensors, const std::string& name, const Shape& shape)
{
    constexpr float room = 1000;
    std::vector<float> values(element_count(shape));
    std::iota(values.begin(), values.end(), room * static_cast<float>(tensors.size()));
    tensors[name] = {shape, values};
}

Numbers rows_of(const Numbers& tensor, const std::vector<std::int64_t>& rows)
{
    Numbers chosen{tensor.shape};
    chosen.shape.front() = std::ssize(rows);
    const std::int64_t length = std::ssize(tensor.values) / tensor.shape.front();
    for (const std::int64_t row : rows) {
        chosen.values.insert(chosen.values.end(), tensor.values.begin() + row * length,
                             tensor.values.begin() + (row + 1) * length);
    }
    return chosen;
}

Numbers joined_rows(const std::vector<Numbers>& parts)
{
    Numbers whole{parts.front().shape};
    whole.shape.front() = 0;
    for (const Numbers& part : parts) {
        whole.shape.front() += part.shape.front();
        whole.values.insert(whole.values.end(), part.values.begin(), part.values.end());
    }
    return whole;
}

QJsonObject small_config(const QString& type)
{
    const std::map<QString, QString> classes{{"llama", "Llama"}, {"qwen3", "Qwen3"}, {"qwen3_moe", "Qwen3Moe"}};
    QJsonObject config{{"model_type", type},
                       {"architectures", QJsonArray{classes.at(type) + "ForCausalLM"}},
                       {"num_hidden_layers", 2},
                       {"hidden_size", 16},
                       {"num_attention_heads", 4},
                       {"num_key_value_heads", 2},
                       {"head_dim", 4},
                       {"intermediate_size", 6},
                       {"vocab_size", 10},
                       {"rms_norm_eps", 1e-5},
                       {"rope_theta", 5000},
                       {"tie_word_embeddings", false}};
    if (type == "qwen3_moe") {
        config["num_experts"] = 4;
        config["moe_intermediate_size"] = 6;
        config["num_experts_per_tok"] = 2;
    }
    return config;
}

NamedNumbers small_model(const QJsonObject& config)
{
    NamedNumbers tensors;
    add_counting(tensors, "model.embed_tokens.weight", {10, 16});
    add_counting(tensors, "model.norm.weight", {16});
    if (!config["tie_word_embeddings"].toBool()) {
        add_counting(tensors, "lm_head.weight", {10, 16});
    }
    for (int layer = 0; layer < config["num_hidden_layers"].toInt(); ++layer) {
        const auto add = [&](const std::string& part, const Shape& shape) {
            add_counting(tensors, "model.layers." + std::to_string(layer) + '.' + part + ".weight", shape);
        };
        add("input_layernorm", {16});
        add("post_attention_layernorm", {16});
        add("self_attn.q_proj", {16, 16});
        add("self_attn.k_proj", {8, 16});
        add("self_attn.v_proj", {8, 16});
        add("self_attn.o_proj", {16, 16});
        if (config["model_type"] != "llama") {
            add("self_attn.q_norm", {4});
            add("self_attn.k_norm", {4});
        }
        const int experts = config["num_experts"].toInt();
        for (int expert = 0; expert < std::max(experts, 1); ++expert) {
            const std::string block = experts > 0 ? "mlp.experts." + std::to_string(expert) : "mlp";
            add(block + ".gate_proj", {6, 16});
            add(block + ".up_proj", {6, 16});
            add(block + ".down_proj", {16, 6});
        }
        if (experts > 0) {
            add("mlp.gate", {experts, 16});
        }
    }
    return tensors;
}

std::string write_numbers(const std::filesystem::path& path, const NamedNumbers& tensors,
                          const std::vector<std::string>& words, const std::string& prefix)
{
    CheckpointBuilder builder;
    for (const auto& [name, tensor] : tensors) {
        builder.tensor(prefix + name, {DType::Float32, tensor.shape}, view_of(tensor.values));
    }
    run_recipe(builder.build(), path, words);
    return path;
}

std::string write_model(const std::filesystem::path& folder, const QJsonObject& config, const NamedNumbers& tensors)
{
    write_numbers(folder, tensors);
    write_file(folder / "config.json", QJsonDocument(config).toJson().toStdString());
    return folder;
}

std::string write_model(const std::filesystem::path& folder, const QJsonObject& config)
{
    return write_model(folder, config, small_model(config));
}

NamedNumbers read_numbers(const std::filesystem::path& path)
{
    const SourcePtr source = open_checkpoint(path);
    NamedNumbers tensors;
    for (const Leaf& leaf : source->checkpoint().leaves) {
        if (leaf.kind == LeafKind::Tensor && leaf.type->dtype == DType::Float32) {
            tensors[leaf.path] = {leaf.type->shape, values_of<float>(*source, leaf.path)};
        }
    }
    return tensors;
}

QJsonObject read_config(const std::filesystem::path& folder)
{
    return QJsonDocument::fromJson(QByteArray::fromStdString(read_file(folder / "config.json"))).object();
}

} // namespace shardscope::test
