#include "core/formats/memory_source.hpp"
#include "tests/cli/harness.hpp"
#include "tests/support/coded_weights.hpp"
#include "tests/support/tensors.hpp"

#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace shardscope::test {
namespace {

std::string save_vectors(const std::filesystem::path& folder, const std::vector<std::vector<float>>& vectors)
{
    CheckpointBuilder builder;
    char name = 'a';
    for (const std::vector<float>& numbers : vectors) {
        builder.tensor(std::string(1, name++), {DType::Float32, {std::ssize(numbers)}}, view_of(numbers));
    }
    save_checkpoint(builder.build(), folder);
    return folder;
}

class RealValuesTest : public QObject {
    Q_OBJECT

private slots:
    void catShowsRealValuesOnRequest()
    {
        const Scratch scratch;
        const std::string fp8 = scratch / "fp8";
        save_checkpoint(fp8_layer(), fp8);
        const Outcome codes = run({"cat", fp8, "layer.weight", "--json"});
        QCOMPARE(compact(codes.json().value("values")), "[[1,2],[-1,4]]");
        VERIFY_CONTAINS(codes.err, "--dequantize float32");
        const Outcome real = run({"cat", fp8, "layer.weight", "--dequantize", "bfloat16", "--json"});
        QCOMPARE(compact(real.json().value("values")), "[[0.5,1],[-3,12]]");
        QCOMPARE(real.json().value("dtype").toString(), "bfloat16");
        VERIFY_CONTAINS(compact(real.json().value("notices")), "real values");
        const Outcome scale = run({"cat", fp8, "layer.weight_scale", "--dequantize", "float32", "--json"});
        QCOMPARE(compact(scale.json().value("values")), "[[0.5],[3]]");
        QCOMPARE(scale.err, "");
        VERIFY_REFUSAL(run({"cat", fp8, "layer.weight", "--dequantize", "int8"}), 2, "int8", "float32");
    }

    void catTakesEitherPathOfAWeight()
    {
        const Scratch scratch;
        const std::string experts = scratch / "experts";
        const std::vector<std::uint8_t> blocks(16, 0x21); // 0.5 and 1, to be doubled.
        const std::vector<std::uint8_t> scales{128};
        save_checkpoint(CheckpointBuilder()
                            .tensor("up_blocks", {DType::UInt8, {1, 1, 16}}, view_of(blocks))
                            .tensor("up_scales", {DType::UInt8, {1, 1}}, view_of(scales))
                            .build(),
                        experts);
        for (const char* path : {"up_blocks", "up"}) {
            const Outcome real = run({"cat", experts, path, "--dequantize", "float32", "--slice", "0,:2", "--json"});
            QCOMPARE(compact(real.json().value("values")), "[1,2]");
        }
    }

    void statsSeeThroughGguf()
    {
        const Scratch scratch;
        const std::string file = scratch / "m.gguf";
        write_q8_block(file);
        VERIFY_CONTAINS(output_of({"stats", file}), "--dequantize float32");
        const Outcome real = run({"stats", file, "--dequantize", "float32", "--json"});
        QCOMPARE(real.leaf("w").value("max").toDouble(), 15.5);
        QCOMPARE(real.leaf("w").value("mean").toDouble(), 7.75);
        VERIFY_CONTAINS(compact(real.json().value("notices")), "real values of 1 quantised weight");
    }

    void diffSaysWhatQuantisingCost()
    {
        const Scratch scratch;
        const std::string fp8 = scratch / "fp8";
        const std::string model = scratch / "model";
        const std::vector<float> weights{0, 0, -3, 4};
        save_checkpoint(fp8_layer(), fp8);
        save_checkpoint(CheckpointBuilder().tensor("layer.weight", {DType::Float32, {2, 2}}, view_of(weights)).build(),
                        model);
        VERIFY_CONTAINS(run({"diff", fp8, model}).out, "--dequantize float32");
        const Outcome cost = run({"diff", fp8, model, "--dequantize", "float32", "--json"});
        QCOMPARE(cost.json().value("leaves").toArray().size(), 1);
        QVERIFY(std::abs(cost.leaf("layer.weight").value("rel_norm").toDouble() - (std::sqrt(65.25) / 5)) < 1e-9);
        VERIFY_CONTAINS(compact(cost.json().value("notices")), "In A: Showing the real values");

        const std::string made = scratch / "made";
        const std::string recipe = scratch / "recipe.json";
        output_of({"restore", fp8, made, "--rename", "layer=block", "--save-recipe", recipe});
        VERIFY_CONTAINS(output_of({"diff", fp8, made, "--recipe", recipe, "--dequantize", "float32"}), "Same: 1 leaf");
    }

    void topListsSomeAndCountsAll()
    {
        const Scratch scratch;
        const std::string ours = save_vectors(scratch / "a", {{30, 45}, {3, 6}, {3, 5}, {1}});
        const std::string theirs = save_vectors(scratch / "b", {{30, 40}, {3, 4}, {3, 4}, {1}});
        const auto order = [&](const Words& options) {
            Words words{"diff", ours, theirs, "--json"};
            words.insert(words.end(), options.begin(), options.end());
            QString paths;
            for (const auto& leaf : run(words).json().value("leaves").toArray()) {
                paths += leaf.toObject().value("path").toString();
            }
            return paths;
        };
        QCOMPARE(order({}), "abcd");
        QCOMPARE(order({"--sort", "rel_norm"}), "bcad");
        QCOMPARE(order({"--top", "2"}), "bc");
        QCOMPARE(order({"--top", "2", "--sort", "max_abs"}), "ab");
        const Outcome top = run({"diff", ours, theirs, "--top", "1"});
        QCOMPARE(top.status, 1);
        VERIFY_CONTAINS(top.out, "0.4\n… and 2 more that differ.\nDifferent: 3 changed, 1 same.");
        VERIFY_REFUSAL(run({"diff", ours, theirs, "--sort", "size"}), 2, "--sort", "rel_norm");
        VERIFY_REFUSAL(run({"diff", ours, theirs, "--top", "0"}), 2, "--top");
    }

    void theNormCoversEqualSlabsOnAnyThreads()
    {
        const Scratch scratch;
        std::vector<float> ones(std::size_t{1} << 20U, 1);
        const std::vector<float> twos(2048, 2);
        const std::string theirs = save_vectors(scratch / "b", {ones, twos, {0, 0}, {3, 4, 12}});
        ones[700'000] = 257;
        const std::string ours =
            save_vectors(scratch / "a", {ones, std::vector<float>(2048, 3), {0, 1}, {3, 30, std::nanf("")}});
        for (const char* threads : {"1", "3"}) {
            const Outcome outcome = run({"diff", ours, theirs, "--threads", threads, "--json"});
            QCOMPARE(outcome.leaf("a").value("rel_norm").toDouble(), 256.0 / 1024);
            QCOMPARE(outcome.leaf("b").value("rel_norm").toDouble(), 0.5);
            QCOMPARE(outcome.leaf("c").value("rel_norm").toString(), "inf");
            QCOMPARE(outcome.leaf("d").value("rel_norm").toDouble(), 26.0 / 13);
        }
    }

    void theNormOutlastsTheRangeOfSquares()
    {
        for (const double unit : {1e-200, 1e200}) {
            const Scratch scratch;
            for (const auto& [name, last] : {std::pair("a", 5.0), std::pair("b", 4.0)}) {
                const std::vector<double> numbers{3 * unit, last * unit};
                save_checkpoint(CheckpointBuilder().tensor("w", {DType::Float64, {2}}, view_of(numbers)).build(),
                                scratch / name);
            }
            QCOMPARE(run({"diff", scratch / "a", scratch / "b", "--json"}).leaf("w").value("rel_norm").toDouble(), 0.2);
        }
    }
};

SHARDSCOPE_SUITE(RealValuesTest)

} // namespace
} // namespace shardscope::test

#include "real_values_test.moc"
