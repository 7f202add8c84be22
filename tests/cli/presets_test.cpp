#include "tests/cli/harness.hpp"
#include "tests/support/models.hpp"

namespace shardscope::test {
namespace {

Outcome plan_with_preset(const std::string& source, const std::string& mesh, const Words& presets)
{
    Words words{"reshard", source, source + "-out", "--mesh", mesh, "--dry-run", "--json"};
    for (const std::string& preset : presets) {
        words.insert(words.end(), {"--preset", preset});
    }
    return run(words);
}

std::string layout_in(const Outcome& plan, const QString& path)
{
    return plan.leaf(path)["layout"].toString().toStdString();
}

class PresetsTest : public QObject {
    Q_OBJECT

private slots:
    void noHeadOrBlockIsCut()
    {
        const Scratch scratch;
        const Outcome heads = plan_with_preset(write_model(scratch / "in"), "tp=4", {"llama-tp"});
        QCOMPARE(heads.status, 1);
        VERIFY_CONTAINS(heads.err, "2 key/value heads");
        VERIFY_CONTAINS(heads.err, "the sizes that work are 1, 2");
        QCOMPARE(plan_with_preset(scratch / "in", "tp=2", {"llama-tp"}).status, 0);

        NamedNumbers scaled = small_model();
        add_counting(scaled, "model.layers.0.mlp.down_proj.weight_scale_inv", {8, 3});
        const Outcome blocks =
            plan_with_preset(write_model(scratch / "scaled", small_config(), scaled), "tp=2", {"llama-tp"});
        QCOMPARE(blocks.status, 1);
        VERIFY_CONTAINS(blocks.err, "3 quantisation blocks");

        VERIFY_CONTAINS(plan_with_preset(write_numbers(scratch / "bare", small_model()), "tp=4", {"llama-tp"}).out,
                        "nothing counts the model's heads");
    }

    void fusedProjectionsAreCutByPartAndReadBack()
    {
        const Scratch scratch;
        NamedNumbers model;
        add_counting(model, "model.norm.weight", {16});
        add_counting(model, "model.layers.0.self_attn.qkv_proj.weight", {16, 16});
        add_counting(model, "model.layers.0.self_attn.o_proj.weight", {16, 8});
        add_counting(model, "model.layers.0.mlp.gate_up_proj.weight", {8, 16});
        add_counting(model, "model.layers.0.mlp.down_proj.weight", {16, 4});
        output_of({"reshard", write_numbers(scratch / "in", model), scratch / "out", "--mesh", "tp=2", "--preset",
                   "llama-tp", "--to", "torch"});
        const NamedNumbers second = read_numbers(scratch / "out/consolidated.01.pth");
        for (const auto& [name, rows] :
             {std::pair("model.layers.0.self_attn.qkv_proj.weight", Shape{4, 5, 6, 7, 10, 11, 14, 15}),
              std::pair("model.layers.0.mlp.gate_up_proj.weight", Shape{2, 3, 6, 7})}) {
            QVERIFY(second.at(name) == rows_of(model.at(name), rows));
        }
        output_of({"restore", scratch / "out", scratch / "back.safetensors", "--merge", "llama"});
        QVERIFY(read_numbers(scratch / "back.safetensors") == model);

        output_of({"reshard", scratch / "in", scratch / "rows", "--ranks", "2", "--to", "torch"});
        VERIFY_REFUSAL(run({"ls", scratch / "rows", "--merge", "llama"}), 2, "not cut for tensor parallelism");
    }

    void adaptersAndFusedExpertsFollowTheirProjections()
    {
        const Scratch scratch;
        NamedNumbers model;
        add_counting(model, "a.q_proj.lora_A.weight", {2, 16});
        add_counting(model, "a.q_proj.lora_B.weight", {16, 2});
        add_counting(model, "a.o_proj.base_layer.weight", {16, 16});
        add_counting(model, "a.o_proj.lora_A.default.weight", {2, 16});
        add_counting(model, "a.o_proj.lora_B.default.weight", {16, 2});
        add_counting(model, "a.experts.gate_up_proj", {4, 12, 16});
        add_counting(model, "a.experts.down_proj", {4, 16, 6});
        const Outcome plan =
            plan_with_preset(write_numbers(scratch / "in", model), "ep=2,tp=2", {"llama-tp", "experts"});
        QCOMPARE(layout_in(plan, "a.q_proj.lora_A.weight"), "replicated");
        QCOMPARE(layout_in(plan, "a.q_proj.lora_B.weight"), "tp");
        QCOMPARE(layout_in(plan, "a.o_proj.base_layer.weight"), "-,tp");
        QCOMPARE(layout_in(plan, "a.o_proj.lora_A.default.weight"), "-,tp");
        QCOMPARE(layout_in(plan, "a.o_proj.lora_B.default.weight"), "replicated");
        QCOMPARE(layout_in(plan, "a.experts.down_proj"), "ep,-,tp");
        VERIFY_CONTAINS(layout_in(plan, "a.experts.gate_up_proj"), "ep,tp");

        add_counting(model, "a.k_proj.qweight", {2, 8});
        VERIFY_CONTAINS(plan_with_preset(write_numbers(scratch / "packed", model), "tp=2", {"llama-tp"}).err,
                        "'a.k_proj.qweight' is packed");
    }

    void aPipelineBalancesBytesAndTakesTheMomentsAlong()
    {
        const Scratch scratch;
        NamedNumbers state;
        add_counting(state, "model/embed.weight", {30, 1});
        add_counting(state, "model/norm.weight", {1});
        for (const std::string layer : {"0", "1", "2", "3", "4", "10"}) {
            add_counting(state, "model/layers." + layer + ".weight", {10, 1});
            add_counting(state, "optimizer/layers." + layer + ".weight/exp_avg", {10, 1});
        }
        const Outcome plan = plan_with_preset(write_numbers(scratch / "in", state, {}), "pp=2", {"pipeline"});
        // 30 + 2 × 10 floats against 4 × 10 + 1, and each layer's moments.
        QCOMPARE(compact(plan.json()["rank_weight_bytes"]), "[200,164]");
        QCOMPARE(compact(plan.json()["rank_bytes"]), "[280,324]");
        QCOMPARE(layout_in(plan, "model/layers.10.weight"), "on rank 1");
        VERIFY_CONTAINS(output_of({"reshard", scratch / "in", scratch / "out", "--mesh", "pp=2", "--preset", "pipeline",
                                   "--dry-run"}),
                        "(164 B of weights, 160 B of optimizer and other state)");
        VERIFY_REFUSAL(plan_with_preset(scratch / "in", "pp=7", {"pipeline"}), 1, "7 stages", "6 numbered layers");
    }

    void expertsAreSharedWithinTheirStage()
    {
        const Scratch scratch;
        const std::string in = write_model(scratch / "in", small_config("qwen3_moe"));
        const Outcome plan = plan_with_preset(in, "pp=2,ep=2", {"pipeline", "experts"});
        QCOMPARE(layout_in(plan, "model.layers.0.mlp.experts.2.up_proj.weight"), "on rank 1");
        QCOMPARE(layout_in(plan, "model.layers.1.mlp.experts.1.up_proj.weight"), "on rank 2");
        VERIFY_REFUSAL(plan_with_preset(in, "ep=3", {"experts"}), 1, "4 experts", "1, 2, 4");
    }
};

SHARDSCOPE_SUITE(PresetsTest)

} // namespace
} // namespace shardscope::test

#include "presets_test.moc"
