#include "core/shardscope.hpp"
#include "tests/cli/harness.hpp"
#include "tests/support/models.hpp"
#include "tests/support/tensors.hpp"

#include <utility>

namespace shardscope::test {
namespace {

constexpr const char* adapted_layer = "model.layers.1.self_attn.k_proj";
constexpr const char* adapted_weight = "model.layers.1.self_attn.k_proj.weight";

Numbers filled(const Shape& shape, float value)
{
    return {shape, std::vector<float>(element_count(shape), value)};
}

/// It adds 6 to each element of the adapted weight.
NamedNumbers factors_of_six(const std::string& layer = adapted_layer)
{
    return {{layer + ".lora_A.weight", filled({2, 16}, 1)}, {layer + ".lora_B.weight", filled({8, 2}, 1.5)}};
}

std::string write_adapter(const std::filesystem::path& folder, const NamedNumbers& tensors = factors_of_six(),
                          const std::string& config = R"("peft_type": "LORA")")
{
    write_numbers(folder, tensors, {"--to", "safetensors"}, "base_model.model.");
    write_file(folder / "adapter_config.json", R"({"lora_alpha": 4, )" + config + "}");
    return folder;
}

NamedNumbers adapted_model(float added = 6)
{
    NamedNumbers model = small_model();
    for (float& value : model.at(adapted_weight).values) {
        value += added;
    }
    return model;
}

std::string write_counted_step(const std::filesystem::path& path, float weight, std::int64_t step)
{
    const std::vector<float> weights{weight};
    const std::vector<std::int64_t> seen{7, step};
    run_recipe(CheckpointBuilder()
                   .tensor("model/w", {DType::Float32, {1}}, view_of(weights))
                   .tensor("model/seen", {DType::Int64, {2}}, view_of(seen))
                   .value("step", step)
                   .build(),
               path);
    return path;
}

class ComputingTest : public QObject {
    Q_OBJECT

private slots:
    void anAdapterIsMergedAndItsTensorsAreConsumed()
    {
        const Scratch scratch;
        const Words job{"convert", write_model(scratch / "base"), scratch / "out", "--adapter",
                        write_adapter(scratch / "lora")};
        Words dry = job;
        dry.insert(dry.end(), {"--dry-run", "--json"});
        const Outcome plan = run(dry);
        QCOMPARE(plan.leaf(QString("base_model.model.%1.lora_A.weight").arg(adapted_layer))["verdict"].toString(),
                 "consumed");
        QCOMPARE(plan.leaf(adapted_weight)["bytes_read"].toInt(), (8 * 16 + 2 * 16 + 8 * 2) * 4);

        Words twice = job;
        twice.insert(twice.end(), {"--adapter", scratch / "lora", "--verify"});
        output_of(twice);
        QVERIFY(read_numbers(scratch / "out") == adapted_model(12));
        QVERIFY(!exists(scratch / "out/adapter_config.json"));
    }

    void anAdapterGoesWithConversionsBothWays()
    {
        const Scratch scratch;
        const std::string adapter = write_adapter(scratch / "lora");
        output_of({"convert", write_model(scratch / "base"), scratch / "merged-run", "--as", "megatron", "--adapter",
                   adapter});
        output_of({"convert", scratch / "merged-run", scratch / "back"});
        QVERIFY(read_numbers(scratch / "back") == adapted_model());

        output_of({"convert", scratch / "base", scratch / "run", "--as", "megatron", "--mesh", "tp=2"});
        output_of({"convert", scratch / "run", scratch / "out", "--adapter", adapter, "--save-plan",
                   scratch / "plan.json", "--dry-run"});
        output_of({"run", scratch / "plan.json", "--verify"});
        QVERIFY(read_numbers(scratch / "out") == adapted_model());

        output_of({"convert", scratch / "base", scratch / "last", "--layers", "1", "--adapter", adapter});
        QVERIFY(read_numbers(scratch / "last").at("model.layers.0.self_attn.k_proj.weight") ==
                adapted_model().at(adapted_weight));
        VERIFY_REFUSAL(
            run({"convert", scratch / "run/release", scratch / "x", "--layers", "1,0", "--adapter", adapter}), 2,
            "--layers numbers anew");
    }

    void anAdapterThatDoesNotFitIsAConflict()
    {
        const Scratch scratch;
        const std::string base = write_model(scratch / "base");
        const auto merging = [&](const char* name, const NamedNumbers& tensors) {
            return run({"convert", base, scratch / "out", "--adapter", write_adapter(scratch / name, tensors)});
        };
        const Outcome lost = merging("lost", factors_of_six("model.layers.2.self_attn.k_proj"));
        QCOMPARE(lost.status, 1);
        VERIFY_CONTAINS(lost.err, "has no base, as " + base +
                                      "/model.safetensors lacks 'model.layers.2.self_attn.k_proj.weight'");
        const Outcome misfit = merging("misfit", factors_of_six("model.layers.1.self_attn.q_proj"));
        QCOMPARE(misfit.status, 1);
        VERIFY_CONTAINS(misfit.err, "is float32[8, 2], which does not fit 'model.layers.1.self_attn.q_proj.weight'");
        NamedNumbers ungathered = factors_of_six();
        ungathered.begin()->second = {{0}, {}};
        VERIFY_REFUSAL(merging("ungathered", ungathered), 2, "is empty", "global_step");
        NamedNumbers half = factors_of_six();
        half.erase(half.begin());
        VERIFY_REFUSAL(merging("half", half), 2, "lacks the lora_A");
        QVERIFY(!exists(scratch / "out"));
    }

    void variantsAreRefusedByName()
    {
        const Scratch scratch;
        const std::string base = write_model(scratch / "base");
        int number = 0;
        for (const auto& [config, word] :
             {std::pair(R"("peft_type": "IA3")", "IA3"),
              std::pair(R"("peft_type": "LORA", "init_lora_weights": "pissa_niter_4")", "pissa_niter_4"),
              std::pair(R"("peft_type": "LORA", "layer_replication": [[0, 1]])", "layer_replication"),
              std::pair(R"("peft_type": "LORA", "use_dora": true)", "lora_magnitude_vector")}) {
            const std::string adapter = write_adapter(scratch / std::to_string(++number), factors_of_six(), config);
            VERIFY_REFUSAL(run({"convert", base, scratch / "out", "--adapter", adapter}), 2, "--adapter", word);
        }
        VERIFY_REFUSAL(run({"convert", base, scratch / "out", "--adapter", base}), 2, "has no adapter_config.json");
        VERIFY_REFUSAL(run({"convert", base, scratch / "out", "--as", "maxtext"}), 2, "MaxText");
        const std::string maxtext =
            write_numbers(scratch / "jax", {{"params/params/token_embedder/embedding", filled({4, 2}, 1)}}, {});
        VERIFY_REFUSAL(run({"convert", maxtext, scratch / "out"}), 2, "is in the layout of MaxText");
    }

    void noInputIsEverReplaced()
    {
        const Scratch scratch;
        const std::string base = write_model(scratch / "base");
        const std::string other = write_model(scratch / "other");
        VERIFY_REFUSAL(run({"convert", base, other, "--average", other, "--overwrite"}), 2, "never modified");
        const std::string adapter = write_adapter(scratch / "lora");
        VERIFY_REFUSAL(run({"convert", base, adapter, "--adapter", adapter, "--overwrite"}), 2, "never modified");

        output_of({"convert", base, scratch / "out", "--adapter", adapter, "--dry-run", "--save-plan",
                   scratch / "plan.json"});
        write_file(scratch / "lora/adapter_config.json", R"({"peft_type": "LORA", "lora_alpha": 5})");
        const Outcome changed = run({"run", scratch / "plan.json"});
        QCOMPARE(changed.status, 1);
        VERIFY_CONTAINS(changed.err, "plan again");
    }

    void theLastStepsOfARunAreAveragedOldestFirst()
    {
        const Scratch scratch;
        for (const int step : {8, 16, 32, 128}) {
            write_counted_step(scratch / ("run/step-" + std::to_string(step)), static_cast<float>(step), step);
        }
        const Outcome outcome = run({"restore", scratch / "run", scratch / "out", "--last", "3", "--ema", "0.5"});
        QCOMPARE(outcome.status, 0);
        QCOMPARE(read_numbers(scratch / "out").at("model/w").values, std::vector{16 / 4.0F + 32 / 4.0F + 128 / 2.0F});
        QCOMPARE(values_of<std::int64_t>(*open_checkpoint(scratch / "out"), "model/seen"),
                 (std::vector<std::int64_t>{7, 128}));
        VERIFY_CONTAINS(outcome.out + outcome.err, "differs in the others: 'step'");
        VERIFY_CONTAINS(outcome.out + outcome.err, "'model/seen': 1 value differed");

        output_of({"restore", scratch / "run/step-16", scratch / "early", "--last", "2"});
        QCOMPARE(read_numbers(scratch / "early").at("model/w").values, std::vector{12.0F});
        VERIFY_REFUSAL(run({"restore", scratch / "run/step-16", scratch / "x", "--last", "3"}), 2,
                       "only 2 finished ones up to step-16");
        VERIFY_REFUSAL(run({"restore", scratch / "early", scratch / "x", "--last", "2"}), 2, "is no step of a run");
    }

    void treesThatDifferAreAConflictUntilSkipped()
    {
        const Scratch scratch;
        const std::string a =
            write_numbers(scratch / "a", {{"m.w", filled({2}, 1)}, {"ours", filled({1}, 1)}, {"wide", filled({2}, 1)}});
        const std::string b = write_numbers(
            scratch / "b", {{"m/w", filled({2}, 5)}, {"theirs", filled({1}, 1)}, {"wide", filled({3}, 1)}},
            {"--ranks", "2"});
        const Outcome outcome = run({"restore", a, scratch / "out", "--average", b});
        QCOMPARE(outcome.status, 1);
        for (const char* path : {"ours", "theirs", "wide"}) {
            VERIFY_CONTAINS(outcome.err, std::string("leave it out with --skip ") + path);
        }
        output_of({"restore", a, scratch / "out", "--average", b, "--weights", "2,-1", "--only", "m"});
        QVERIFY(read_numbers(scratch / "out") == (NamedNumbers{{"m.w", filled({2}, -3)}}));
        VERIFY_REFUSAL(run({"restore", a, scratch / "x", "--average", b, "--weights", "1"}), 2, "1 number",
                       "2 checkpoints");
        VERIFY_REFUSAL(run({"restore", a, scratch / "x", "--ema", "0.9"}), 2, "--ema needs checkpoints");
    }

    void damageInAnAveragedCheckpointStopsTheJob()
    {
        const Scratch scratch;
        const std::string a = write_numbers(scratch / "a", {{"v", filled({4}, 1)}, {"w", filled({400}, 1)}});
        const std::string b =
            write_numbers(scratch / "b.safetensors", {{"v", filled({4}, 3)}, {"w", filled({400}, 3)}});
        std::filesystem::resize_file(b, std::filesystem::file_size(b) - 100);
        const Outcome outcome = run({"restore", a, scratch / "out", "--average", b});
        QCOMPARE(outcome.status, 2);
        VERIFY_CONTAINS(outcome.err, b);
        output_of({"restore", a, scratch / "out", "--average", b, "--skip-damaged"});
        QVERIFY(read_numbers(scratch / "out") == (NamedNumbers{{"v", filled({4}, 2)}}));
    }

    void quantisingAndBackKeepsTheConfigInStep()
    {
        const Scratch scratch;
        NamedNumbers model = small_model();
        model.at(adapted_weight) = filled({8, 16}, 896);
        const std::string base = write_model(scratch / "base", small_config(), model);
        VERIFY_REFUSAL(run({"convert", base, scratch / "x", "--quantize", "fp8"}), 2, "divide no linear layer",
                       "--quantize fp8:2x2");
        output_of({"convert", base, scratch / "fp8", "--quantize", "fp8:2x2", "--dtype", "bfloat16", "--verify"});
        QCOMPARE(
            compact(read_config(scratch / "fp8")["quantization_config"]),
            R"({"activation_scheme":"dynamic","fmt":"e4m3","modules_to_not_convert":["lm_head","model.embed_tokens"],)"
            R"("quant_method":"fp8","weight_block_size":[2,2]})");
        const SourcePtr small = open_checkpoint(scratch / "fp8");
        QCOMPARE(values_of<std::uint8_t>(*small, adapted_weight), std::vector<std::uint8_t>(128, 0x7E));
        QCOMPARE(values_of<float>(*small, std::string(adapted_weight) + "_scale_inv"), std::vector<float>(32, 2));
        QCOMPARE(run({"ls", scratch / "fp8", "--json"}).leaf("lm_head.weight")["dtype"].toString(), "bfloat16");

        const std::string adapter = write_adapter(scratch / "lora");
        for (const Words& more :
             {Words{"--adapter", adapter}, Words{"--average", scratch / "fp8"}, Words{"--quantize", "fp8:2x2"}}) {
            const Outcome outcome = run({"convert", scratch / "fp8", scratch / "x", more[0], more[1]});
            QVERIFY(outcome.status != 0);
            VERIFY_CONTAINS(outcome.err, "--dequantize bfloat16");
        }
        output_of({"restore", scratch / "fp8", scratch / "plain", "--to", "safetensors", "--dequantize", "float32",
                   "--adapter", adapter});
        QVERIFY(read_numbers(scratch / "plain").at(adapted_weight) == filled({8, 16}, 902));
        QVERIFY(!read_config(scratch / "plain").contains("quantization_config"));
    }

    void aSchemeThatCannotBeUndoneIsNamed()
    {
        const Scratch scratch;
        const std::vector<std::byte> bytes = noise(768);
        run_recipe(CheckpointBuilder()
                       .tensor("gptq.qweight", {DType::Int32, {2, 2}}, std::span(bytes).first(16))
                       .tensor("gptq.scales", {DType::Float16, {2}}, std::span(bytes).first(4))
                       .tensor("fp8.weight", {DType::Float8E4M3Fn, {192, 4}}, bytes)
                       .tensor("fp8.weight_scale_inv", {DType::Float32, {2, 1}}, std::span(bytes).first(8))
                       .build(),
                   scratch / "in");
        const Outcome outcome = run({"restore", scratch / "in", scratch / "out", "--dequantize", "bf16"});
        QCOMPARE(outcome.status, 1);
        VERIFY_CONTAINS(outcome.err, "'gptq.qweight' is quantised in a way that we cannot undo (GPTQ or AWQ");
        VERIFY_CONTAINS(outcome.err, "--dequantize bfloat16:128x128");
    }

    void aWeightThatStaysQuantisedIsNeverPassedOffAsPlain()
    {
        const Scratch scratch;
        QJsonObject config = small_config();
        config["quantization_config"] = QJsonObject{{"quant_method", "hqq"}};
        const Outcome unknown =
            run({"convert", write_model(scratch / "hqq", config), scratch / "x", "--dequantize", "bf16"});
        QCOMPARE(unknown.status, 1);
        VERIFY_CONTAINS(unknown.err, "quantised by \"hqq\"");

        output_of({"convert", write_model(scratch / "base"), scratch / "fp8", "--quantize", "fp8:2x2"});
        const std::string scale = std::string(adapted_weight) + "_scale_inv";
        output_of({"restore", scratch / "fp8", scratch / "lame", "--to", "safetensors", "--rename", scale + "=other"});
        const Outcome lame = run({"restore", scratch / "lame", scratch / "x", "--dequantize", "bf16"});
        QCOMPARE(lame.status, 1);
        VERIFY_CONTAINS(lame.err, std::string(adapted_weight) + "' is float8_e4m3fn but has no scale");
    }

    void aTieHoldsOnlyBetweenTensorsThatRulesTreatAlike()
    {
        const Scratch scratch;
        const std::string in =
            write_numbers(scratch / "in", {{"w.weight", {{2, 2}, {1, 2, 3, 4}}}, {"v.weight", filled({2, 2}, 1)}});
        const Outcome turned = run(
            {"restore", in, scratch / "out", "--copy", "w.weight=x", "--transpose", "x=1,0", "--tie", "x=w.weight"});
        QCOMPARE(turned.status, 1);
        VERIFY_CONTAINS(turned.err, "'x' cannot be tied to 'w.weight'");
        const Outcome unequal =
            run({"restore", in, scratch / "out", "--tie", "v.weight=w.weight", "--quantize", "fp8:2x2"});
        QVERIFY(unequal.status != 0);
        VERIFY_CONTAINS(unequal.err, "'v.weight' is tied to 'w.weight', but their values differ");
        output_of({"restore", in, scratch / "out", "--copy", "w.weight=x", "--tie", "x=w.weight"});
    }
};

SHARDSCOPE_SUITE(ComputingTest)

} // namespace
} // namespace shardscope::test

#include "computing_test.moc"
