#include "core/shardscope.hpp"
#include "tests/cli/harness.hpp"
#include "tests/support/models.hpp"
#include "tests/support/tensors.hpp"

#include <QJsonDocument>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

const Numbers& of_layer(const NamedNumbers& model, int layer, const std::string& part)
{
    return model.at("model.layers." + std::to_string(layer) + '.' + part + ".weight");
}

/// Each key/value head follows the two query heads that share it.
Numbers grouped_qkv(const Numbers& q, const Numbers& k, const Numbers& v)
{
    return joined_rows({rows_of(q, {0, 1, 2, 3, 4, 5, 6, 7}), rows_of(k, {0, 1, 2, 3}), rows_of(v, {0, 1, 2, 3}),
                        rows_of(q, {8, 9, 10, 11, 12, 13, 14, 15}), rows_of(k, {4, 5, 6, 7}),
                        rows_of(v, {4, 5, 6, 7})});
}

/// Rows i and i + 2 of each head, which RoPE turns together, become neighbours.
Numbers in_pairs(const Numbers& tensor)
{
    std::vector<std::int64_t> rows;
    for (std::int64_t head = 0; head < tensor.shape.front(); head += 4) {
        rows.insert(rows.end(), {head, head + 2, head + 1, head + 3});
    }
    return rows_of(tensor, rows);
}

QJsonObject with_member(QJsonObject config, const QString& key, const QJsonValue& value)
{
    config[key] = value;
    return config;
}

class ConvertTest : public QObject {
    Q_OBJECT

private slots:
    void megatronGroupsFusesAndStacks()
    {
        const Scratch scratch;
        const NamedNumbers model = small_model();
        output_of({"convert", write_model(scratch / "in"), scratch / "out", "--as", "megatron", "--verify"});
        const NamedNumbers written = read_numbers(scratch / "out");
        const auto qkv = [&](int layer) {
            return grouped_qkv(of_layer(model, layer, "self_attn.q_proj"), of_layer(model, layer, "self_attn.k_proj"),
                               of_layer(model, layer, "self_attn.v_proj"));
        };
        QVERIFY(written.at("decoder.layers.self_attention.linear_qkv.weight") ==
                (Numbers{{2, 32, 16}, joined_rows({qkv(0), qkv(1)}).values}));
        QVERIFY(rows_of(written.at("decoder.layers.mlp.linear_fc1.weight"), {1}).values ==
                joined_rows({of_layer(model, 1, "mlp.gate_proj"), of_layer(model, 1, "mlp.up_proj")}).values);
        QCOMPARE(compact(run({"ls", scratch / "out", "--shards", "--json"})
                             .leaf("decoder.layers.mlp.linear_fc2.weight")["shards"]),
                 R"([{"offset":[0,0,0],"rank":0,"shape":[1,16,6]},{"offset":[1,0,0],"rank":0,"shape":[1,16,6]}])");
        QCOMPARE(read_file(scratch / "out/latest_checkpointed_iteration.txt"), "release");
        VERIFY_CONTAINS(read_file(scratch / "out/release/.metadata"),
                        "decoder.layers.mlp.linear_fc1._extra_state/shard_1_2");
        QCOMPARE(
            run({"ls", scratch / "out/release/common.pt", "--json"}).leaf("checkpoint_version")["value"].toDouble(),
            3.0);
    }

    void metaAndTorchtitanPairTheRowsOfRope()
    {
        const Scratch scratch;
        const NamedNumbers model = small_model();
        const Numbers q = in_pairs(of_layer(model, 1, "self_attn.q_proj"));
        const Numbers k = in_pairs(of_layer(model, 1, "self_attn.k_proj"));
        const Numbers& v = of_layer(model, 1, "self_attn.v_proj");
        const std::string in = write_model(scratch / "in");
        for (const char* layout : {"meta", "torchtitan", "torchtitan-fused"}) {
            output_of({"convert", in, scratch / layout, "--as", layout, "--verify"});
        }
        for (const char* weights : {"meta/consolidated.00.pth", "torchtitan"}) {
            const NamedNumbers written = read_numbers(scratch / weights);
            QVERIFY(written.at("layers.1.attention.wq.weight") == q);
            QVERIFY(written.at("layers.1.attention.wk.weight") == k);
            QVERIFY(written.at("layers.1.attention.wv.weight") == v);
            QVERIFY(written.at("layers.1.feed_forward.w3.weight") == of_layer(model, 1, "mlp.up_proj"));
        }
        QVERIFY(read_numbers(scratch / "torchtitan-fused").at("layers.1.attention.qkv_linear.wqkv.weight") ==
                grouped_qkv(q, k, v));
    }

    void everyLayoutComesBack_data()
    {
        QTest::addColumn<QString>("type");
        QTest::addColumn<bool>("is_tied");
        QTest::addColumn<Words>("options");
        QTest::newRow("megatron") << "llama" << true << Words{"--as", "megatron"};
        QTest::newRow("megatron, cut") << "qwen3" << false << Words{"--as", "megatron", "--mesh", "pp=2,tp=2"};
        QTest::newRow("experts") << "qwen3_moe" << false << Words{"--as", "megatron", "--mesh", "ep=2,tp=2"};
        QTest::newRow("torchtitan") << "llama" << true << Words{"--as", "torchtitan", "--ranks", "3"};
        QTest::newRow("fused") << "llama" << false << Words{"--as", "torchtitan-fused", "--mesh", "dp=2,tp=2"};
        QTest::newRow("meta") << "llama" << true << Words{"--as", "meta"};
        QTest::newRow("meta, cut") << "llama" << true << Words{"--as", "meta", "--mesh", "tp=2"};
    }

    void everyLayoutComesBack()
    {
        const QFETCH(QString, type);
        const QFETCH(bool, is_tied);
        const QFETCH(Words, options);
        const Scratch scratch;
        const QJsonObject config = with_member(small_config(type), "tie_word_embeddings", is_tied);
        Words there{"convert", write_model(scratch / "in", config), scratch / "there", "--verify", "--overwrite"};
        write_file(scratch / "in/tokenizer.json", "words");
        there.insert(there.end(), options.begin(), options.end());
        output_of(there);
        output_of(there);
        output_of({"convert", scratch / "there", scratch / "back", "--verify"});
        QVERIFY(read_numbers(scratch / "back") == small_model(config));
        QCOMPARE(read_file(scratch / "back/tokenizer.json"), "words");
        const QJsonObject back = read_config(scratch / "back");
        for (const QString& key : config.keys()) {
            QCOMPARE(back[key], config[key]);
        }
        QCOMPARE(back["rope_parameters"].toObject()["rope_theta"].toInt(), 5000);
        QCOMPARE(run({"diff", scratch / "there", scratch / "in", "--convert"}).status, 0);
    }

    void diffFindsAChangeAcrossLayouts()
    {
        const Scratch scratch;
        NamedNumbers changed = small_model();
        changed.at("model.layers.1.self_attn.k_proj.weight").values[16] += 2;
        output_of({"convert", write_model(scratch / "changed", small_config(), changed), scratch / "titan", "--as",
                   "torchtitan"});
        fs::remove(scratch / "titan/config.json");
        const Outcome outcome = run({"diff", write_model(scratch / "in"), scratch / "titan", "--convert", "--json"});
        QCOMPARE(outcome.status, 1);
        QCOMPARE(compact(outcome.leaf("model.layers.1.self_attn.k_proj.weight")["first_at"]), "[1,0]");
        QCOMPARE(outcome.leaf("model.layers.1.self_attn.q_proj.weight")["change"], "same");
    }

    void diffFindsAChangedSetting()
    {
        const Scratch scratch;
        const Outcome outcome =
            run({"diff", write_model(scratch / "a"),
                 write_model(scratch / "b", with_member(small_config(), "rope_theta", 100)), "--convert"});
        QCOMPARE(outcome.status, 1);
        VERIFY_CONTAINS(outcome.out, "config/rope_parameters");
    }

    void aConfigThatMayNotFitIsRefusedOrWarnedOf()
    {
        const Scratch scratch;
        const std::string qwen =
            write_numbers(scratch / "qwen.pt", small_model(small_config("qwen3")), {"--to", "torch"});
        VERIFY_REFUSAL(run({"convert", qwen, scratch / "out", "--config", write_model(scratch / "llama")}), 1,
                       "_norm.weight", "no tensor of Llama");
        const std::string other =
            write_model(scratch / "other", with_member(small_config(), "model_type", "other"), small_model());
        VERIFY_CONTAINS(output_of({"convert", qwen, scratch / "out", "--config", other}),
                        "Warning: the family is not a known one");
        const std::string windowed =
            write_model(scratch / "mistral", with_member(small_config(), "model_type", "mistral"), small_model());
        VERIFY_CONTAINS(output_of({"convert", windowed, scratch / "run", "--as", "megatron"}), "sliding window");
    }

    void findsTheWeightsUnderWrappersAndSplitsFusedExperts()
    {
        const Scratch scratch;
        const QJsonObject config = small_config("qwen3_moe");
        const NamedNumbers model = small_model(config);
        NamedNumbers state;
        for (const auto& [name, tensor] : model) {
            if (!contains(name, "experts")) {
                state["state_dict/module._orig_mod." + name] = tensor;
            }
        }
        for (int layer = 0; layer < 2; ++layer) {
            std::vector<Numbers> first;
            std::vector<Numbers> last;
            for (const char* expert : {"mlp.experts.0", "mlp.experts.1", "mlp.experts.2", "mlp.experts.3"}) {
                first.push_back(of_layer(model, layer, expert + std::string(".gate_proj")));
                first.push_back(of_layer(model, layer, expert + std::string(".up_proj")));
                last.push_back(of_layer(model, layer, expert + std::string(".down_proj")));
            }
            const std::string start = "state_dict/module._orig_mod.model.layers." + std::to_string(layer) +
                                      "._checkpoint_wrapped_module.mlp.experts.";
            state[start + "gate_up_proj"] = {{4, 12, 16}, joined_rows(first).values};
            state[start + "down_proj"] = {{4, 16, 6}, joined_rows(last).values};
        }
        add_counting(state, "optimizer/state/model.embed_tokens.weight/exp_avg", {10, 16});
        write_numbers(scratch / "step", state, {"--to", "dcp", "--ranks", "3"});
        VERIFY_CONTAINS(output_of({"convert", scratch / "step", scratch / "out", "--config",
                                   write_model(scratch / "base", config)}),
                        "without 'optimizer");
        QVERIFY(read_numbers(scratch / "out") == model);
    }

    void aSavedRecipeAndPlanDoTheSame()
    {
        const Scratch scratch;
        const std::string in = write_model(scratch / "in");
        output_of({"convert", in, scratch / "planned", "--as", "megatron", "--dry-run", "--save-recipe",
                   scratch / "recipe.json", "--save-plan", scratch / "plan.json"});
        VERIFY_CONTAINS(read_file(scratch / "recipe.json"), R"({"stack": )");
        output_of({"run", scratch / "plan.json"});
        output_of({"convert", in, scratch / "repeated", "--recipe", scratch / "recipe.json"});
        for (const std::string name : {"planned", "repeated"}) {
            output_of({"convert", scratch / name, scratch / (name + "-back")});
            QVERIFY(read_numbers(scratch / (name + "-back")) == small_model());
        }
    }

    void theLibraryConvertsSomeLayers()
    {
        const Scratch scratch;
        const SourcePtr source = open_checkpoint(write_model(scratch / "in"));
        const Recipe asked{.to_layout = "torchtitan", .layers = "1"};
        QVERIFY_THROWS_EXCEPTION(Error, make_plan(source->checkpoint(), asked));
        const Plan plan = make_plan(source->checkpoint(), with_model_rules(asked, {source}));
        VERIFY_CONTAINS(summarize(plan), "without 9 leaves in 'layers.0'");
        run_job(plan, {source}, scratch / "out");
        QVERIFY(read_numbers(scratch / "out").at("layers.0.attention.wv.weight") ==
                of_layer(small_model(), 1, "self_attn.v_proj"));
        QCOMPARE(read_config(scratch / "out")["num_hidden_layers"].toInt(), 1);
    }

    void aUsersOwnLayoutRunsBothWays()
    {
        const Scratch scratch;
        const std::string layout = scratch / "own.json";
        write_file(layout, R"({"title": "Own", "tensors": [
            {"name": "words", "roles": ["embedding"]}, {"name": "head", "roles": ["head"]}, {"name": "last", "roles": ["norm"]},
            {"name": "b.{layer}.qkv", "roles": ["q", "k", "v"], "join": "fused"}, {"name": "b.{layer}.o", "roles": ["o"]},
            {"name": "b.{layer}.in", "roles": ["up", "gate"], "join": "fused"}, {"name": "b.{layer}.out", "roles": ["down"]},
            {"name": "n1", "roles": ["attention_norm"]}, {"name": "n2", "roles": ["mlp_norm"]}]})");
        const NamedNumbers model = small_model();
        output_of({"convert", write_model(scratch / "in"), scratch / "own.npz", "--as", layout});
        QVERIFY(read_numbers(scratch / "own.npz").at("b.1.in") ==
                joined_rows({of_layer(model, 1, "mlp.up_proj"), of_layer(model, 1, "mlp.gate_proj")}));
        output_of({"convert", scratch / "own.npz", scratch / "back", "--from", layout, "--config", scratch / "in"});
        QVERIFY(read_numbers(scratch / "back") == model);
    }

    void nothingIsGuessedOrDropped()
    {
        const Scratch scratch;
        const std::string out = scratch / "out";
        const auto to_megatron = [&](const std::string& name, const QJsonObject& config, const NamedNumbers& tensors) {
            return run({"convert", write_model(scratch / name, config, tensors), out, "--as", "megatron"});
        };
        NamedNumbers more = small_model();
        add_counting(more, "v_head.weight", {1, 16});
        VERIFY_REFUSAL(to_megatron("more", small_config(), more), 1, "'v_head.weight'", "--skip v_head.weight");
        NamedNumbers less = small_model();
        less.erase("model.layers.1.mlp.up_proj.weight");
        VERIFY_REFUSAL(to_megatron("less", small_config(), less), 1, "lacks 'model.layers.1.mlp.up_proj.weight'");
        VERIFY_REFUSAL(to_megatron("heads", with_member(small_config(), "num_key_value_heads", 4), small_model()), 1,
                       "k_proj", "[8, 16]");
        VERIFY_REFUSAL(to_megatron("gelu", with_member(small_config(), "hidden_act", "gelu"), small_model()), 1,
                       "hidden_act", "gelu");

        const Outcome untied =
            to_megatron("untied", with_member(small_config(), "tie_word_embeddings", true), small_model());
        QCOMPARE(untied.status, 1);
        VERIFY_CONTAINS(untied.err, "not tied");

        const std::string in = write_model(scratch / "in");
        VERIFY_REFUSAL(run({"convert", in, out, "--as", "meta", "--mesh", "tp=4"}), 1, "2 key/value heads", "1, 2");
        output_of({"convert", in, scratch / "titan", "--as", "torchtitan"});
        fs::remove(scratch / "titan/config.json");
        VERIFY_REFUSAL(run({"convert", scratch / "titan", out}), 2, "num_attention_heads", "--config");
        QVERIFY(!fs::exists(out));
        output_of({"convert", scratch / "more", out, "--as", "megatron", "--skip", "v_head"});
    }

    void megatronsArgsGiveTheConfigAndItsPaddingIsCut()
    {
        const Scratch scratch;
        output_of({"convert", write_model(scratch / "in"), scratch / "plain", "--as", "megatron"});
        const std::string step = scratch / "iter_0000001";
        output_of({"restore", scratch / "plain", step, "--to", "dcp", "--resize", "embedding=16,-", "--resize",
                   "output_layer=16,-"});
        fs::copy(scratch / "plain/release/metadata.json", step);
        const auto convert_with = [&](const std::string& setting, const Value& value) {
            std::map<std::string, Value> args{{"num_attention_heads", std::int64_t{4}},
                                              {"kv_channels", std::int64_t{4}},
                                              {"group_query_attention", true},
                                              {"num_query_groups", std::int64_t{2}},
                                              {"norm_epsilon", 1e-5},
                                              {"rotary_base", std::int64_t{5000}},
                                              {"vocab_size", std::int64_t{10}},
                                              {"untie_embeddings_and_output_weights", true}};
            args[setting] = value;
            CheckpointBuilder common;
            for (const auto& [name, given] : args) {
                common.value("args/" + name, given);
            }
            run_recipe(common.build(), step + "/common.pt", {"--to", "torch"}, {.overwrite = true});
            return run({"convert", step, scratch / "out"});
        };
        VERIFY_REFUSAL(convert_with("rotary_interleaved", true), 1, "rotary_interleaved");
        VERIFY_REFUSAL(convert_with("group_query_attention", false), 1, "linear_qkv");
        VERIFY_REFUSAL(convert_with("vocab_size", Value()), 2, "vocab_size", "--config");
        VERIFY_CONTAINS(convert_with("swiglu", true).out, "'padding-of-embedding'");
        QVERIFY(read_numbers(scratch / "out") == small_model());
        QCOMPARE(read_config(scratch / "out")["model_type"], "llama");

        write_file(scratch / "plain/release/run_config.yaml", "model:\n  layernorm_zero_centered_gamma: true\n");
        VERIFY_REFUSAL(run({"convert", scratch / "plain/release", scratch / "more"}), 1, "run_config.yaml",
                       "zero_centered");
    }

    void aChecksumStillCoversATensorThatIsTakenApart()
    {
        const Scratch scratch;
        NamedNumbers stacked;
        add_counting(stacked, "first", {1});
        add_counting(stacked, "w", {4, 8});
        const std::string file = write_numbers(scratch / "in.pt", stacked, {"--to", "torch"});
        const auto last = std::as_bytes(std::span(stacked.at("w").values).last(2));
        flip_bit(file, read_file(file).find(std::string_view(reinterpret_cast<const char*>(last.data()), last.size())));
        for (const char* dropped : {"^first", R"(^w\.3)"}) {
            const Outcome outcome = run({"restore", file, scratch / "out", "--unstack", "w=0:w.{}", "--drop", dropped});
            QCOMPARE(outcome.status, 2);
            VERIFY_CONTAINS(outcome.err, "fails its checksum");
            QVERIFY(!fs::exists(scratch / "out"));
        }
    }

    void overwritingKeepsARunsOtherSteps()
    {
        const Scratch scratch;
        const Words words{"convert", write_model(scratch / "in"), scratch / "run", "--as", "megatron", "--overwrite"};
        output_of(words);
        fs::create_directory(scratch / "run/iter_0000100");
        VERIFY_REFUSAL(run(words), 2, "iter_0000100");
    }

    void theConfigFollowsTheWeights()
    {
        const Scratch scratch;
        const QJsonObject config = with_member(with_member(small_config("qwen3"), "num_hidden_layers", 3),
                                               "layer_types", QJsonArray{"a", "b", "c"});
        const NamedNumbers model = small_model(config);
        const std::string in = write_model(scratch / "in", config);
        for (const std::string command : {"convert", "restore"}) {
            output_of({command, in, scratch / command, "--to", "safetensors", "--layers", "2,0"});
            const NamedNumbers kept = read_numbers(scratch / command);
            QCOMPARE(kept.size(), 3U + 2 * 11);
            QVERIFY(of_layer(kept, 0, "mlp.up_proj") == of_layer(model, 2, "mlp.up_proj"));
            QVERIFY(of_layer(kept, 1, "mlp.up_proj") == of_layer(model, 0, "mlp.up_proj"));
            QCOMPARE(read_config(scratch / command)["num_hidden_layers"].toInt(), 2);
            QCOMPARE(compact(read_config(scratch / command)["layer_types"]), R"(["c","a"])");
        }
        output_of({"restore", in, scratch / "grown", "--to", "safetensors", "--resize", "*embed_tokens=12,-",
                   "--resize", "lm_head=12,-"});
        QCOMPARE(read_config(scratch / "grown")["vocab_size"].toInt(), 12);
        output_of({"restore", in, scratch / "like", "--to", "safetensors", "--like", scratch / "convert"});
        QCOMPARE(read_config(scratch / "like")["num_hidden_layers"].toInt(), 2);
        VERIFY_CONTAINS(output_of({"restore", in, scratch / "holed", "--to", "safetensors", "--skip", "*layers.2"}),
                        "Warning: the result lacks 11 tensors");
        VERIFY_REFUSAL(run({"convert", in, scratch / "out", "--layers", "1-3"}), 2, "--layers", "0-2");
    }

    void lsSaysWhatTheModelIs()
    {
        const Scratch scratch;
        const std::string in = write_model(scratch / "in", small_config("qwen3_moe"));
        VERIFY_CONTAINS(output_of({"ls", in}),
                        "Model: Qwen3-MoE in the layout of Hugging Face · layers 2 · width 16 · heads 4 (2 key/value)");
        QCOMPARE(compact(run({"ls", in, "--json"}).json()["model"]),
                 R"({"experts":4,"experts_per_token":2,"family":"qwen3_moe","head_size":4,"heads":4,"hidden_size":16,)"
                 R"("key_value_heads":2,"layers":2,"layout":"hf","rope":{"rope_theta":5000,"rope_type":"default"},)"
                 R"("tied":false,"vocabulary":10})");
    }
};

SHARDSCOPE_SUITE(ConvertTest)

} // namespace
} // namespace shardscope::test

#include "convert_test.moc"
