#include "core/model/kernels/element.hpp"
#include "core/plan/computation.hpp"
#include "core/run/prepared_plan.hpp"
#include "core/shardscope.hpp"
#include "tests/core/property.hpp"
#include "tests/support/files.hpp"
#include "tests/support/models.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace shardscope::test {
namespace {

using Options = std::vector<std::string>;

/// Whole numbers from -8 to 7, whose sums and products float32 holds exactly.
Numbers small_integers(const Shape& shape, std::uint64_t seed)
{
    Numbers tensor{shape};
    for (const std::byte byte : noise(element_count(shape), seed)) {
        tensor.values.push_back(static_cast<float>(std::to_integer<int>(byte) % 16 - 8));
    }
    return tensor;
}

/// Of the layer "w", with a scale of 2.
std::string write_factors(const std::filesystem::path& folder, const Numbers& a, const Numbers& b,
                          const std::string& more_config = {}, NamedNumbers more = {})
{
    more.insert({{"w.lora_A.weight", a}, {"w.lora_B.weight", b}});
    write_numbers(folder, more, {"--to", "safetensors"}, "base_model.model.");
    write_file(folder / "adapter_config.json",
               R"({"peft_type": "LORA", "lora_alpha": )" + std::to_string(2 * a.shape[0]) + more_config + "}");
    return folder;
}

/// W + 2·B·A, element by element.
std::vector<float> plain_merge(const Numbers& w, const Numbers& a, const Numbers& b, bool is_transposed = false)
{
    std::vector<float> merged = w.values;
    const std::int64_t rank = a.shape[0];
    for (std::int64_t out = 0; out < b.shape[0]; ++out) {
        for (std::int64_t in = 0; in < a.shape[1]; ++in) {
            for (std::int64_t k = 0; k < rank; ++k) {
                merged[is_transposed ? in * b.shape[0] + out : out * a.shape[1] + in] +=
                    2 * b.values[out * rank + k] * a.values[k * a.shape[1] + in];
            }
        }
    }
    return merged;
}

PreparedPlan prepared_for(const SourcePtr& source, const Options& options)
{
    return prepare_plan(source, recipe_of(options));
}

/// Whether a random box of the leaf has those elements of `whole`.
void require_any_box(const PreparedPlan& prepared, const std::string& path, const std::vector<float>& whole)
{
    const Source& source = *prepared.sources().front();
    const TensorType type = source.checkpoint().leaves[source.checkpoint().find(path)].type.value();
    const Box box = draw_box(type.shape);
    require(prepared.check().passed(), "the plan is not sound");
    require(std::ranges::equal(source.read(path), view_of(whole)), "the whole differs");
    require(source.read(path, box) == slice_of(view_of(whole), type, box), describe(box) + " differs");
}

/// One change to what a plan computes. False if it found nothing to change.
bool mutate_arithmetic(Computation& computed)
{
    ComputedTensor& tensor = computed.tensors[draw(0, static_cast<int>(computed.tensors.size()) - 1)];
    const auto any = [](auto& items) {
        return items.empty() ? nullptr : &items[draw(0, static_cast<int>(items.size()) - 1)];
    };
    const auto change = [](auto* item, const auto& how) { return item != nullptr && (how(*item), true); };
    switch (draw(0, 12)) {
    case 0:
        tensor.operation = static_cast<Operation>((static_cast<int>(tensor.operation) + draw(1, 12)) % 13);
        return true;
    case 1: tensor.type.dtype = DType::Float16; return true;
    case 2: return change(any(tensor.type.shape), [](std::int64_t& size) { ++size; });
    case 3: return change(any(tensor.operands), [](LeafRef& operand) { operand.leaf += draw(1, 40); });
    case 4: return change(any(tensor.operands), [](LeafRef& operand) { operand.source += draw(1, 5); });
    case 5: return change(any(tensor.operands), [&](LeafRef& /*operand*/) { tensor.operands.pop_back(); });
    case 6: return change(any(tensor.numbers), [](double& number) { number = std::nextafter(number, 9); });
    case 7: return change(any(tensor.sizes), [](std::int64_t& size) { size = draw(0, 1) == 0 ? 0 : size + 1; });
    case 8: tensor.variant = tensor.variant == lora_transposed ? lora_linear : lora_transposed; return true;
    case 9: return change(any(tensor.pieces), [](Piece& piece) { ++piece.from.offset[0]; });
    case 10: return change(any(tensor.pieces), [&](Piece& piece) { tensor.pieces.push_back(Piece(piece)); });
    case 11: return change(any(computed.data), [](LeafRef& data) { ++data.leaf; });
    default: computed.config_changes.clear(); return true;
    }
}

class ComputedTest : public QObject {
    Q_OBJECT

    /// A float8 weight with scales, averaged, merged, cut in two and quantised again.
    static PreparedPlan plan_with_every_stage(const Scratch& scratch)
    {
        static const std::vector<std::byte> codes(64, std::byte{0x38});
        static const std::vector<float> scales{1, 2, 3, 4, 5, 6, 7, 8};
        const SourcePtr source = run_recipe(CheckpointBuilder()
                                                .tensor("w.weight", {DType::Float8E4M3Fn, {8, 8}}, codes)
                                                .tensor("w.weight_scale", {DType::Float32, {8}}, view_of(scales))
                                                .build(),
                                            scratch / "fp8");
        return prepared_for(source,
                            {"--dequantize", "float32", "--average", scratch / "fp8", "--adapter",
                             write_factors(scratch / "adapter", small_integers({2, 8}, 1), small_integers({8, 2}, 2)),
                             "--split", "w=0:u,v", "--quantize", "fp8:2x4"});
    }

private slots:
    void anyBoxOfAMergeIsTheSumOfItsProducts()
    {
        const auto property = [] {
            const Scratch scratch;
            const bool is_transposed = draw(0, 1) == 1;
            const std::int64_t outputs = draw(1, 150);
            const std::int64_t inputs = draw(1, 150);
            const std::int64_t rank = draw(1, 5);
            const Numbers w = small_integers(is_transposed ? Shape{inputs, outputs} : Shape{outputs, inputs}, 1);
            const Numbers a = small_integers({rank, inputs}, 2);
            const Numbers b = small_integers({outputs, rank}, 3);
            const SourcePtr base =
                CheckpointBuilder().tensor("w.weight", {DType::Float32, w.shape}, view_of(w.values)).build();
            const std::string adapter =
                write_factors(scratch / "a", a, b, is_transposed ? R"(, "fan_in_fan_out": true)" : "");
            require_any_box(prepared_for(base, {"--adapter", adapter}), "w.weight",
                            plain_merge(w, a, b, is_transposed));
        };
        QCOMPARE(counterexample(25, property), std::string());
    }

    void anyBoxOfFloat8HasTheScaleOfItsBlock()
    {
        const auto property = [] {
            const Shape shape{draw(1, 3), draw(1, 20), draw(1, 20)};
            const Shape block{draw(1, 8), draw(1, 8)};
            const Shape grid{shape[0], (shape[1] + block[0] - 1) / block[0], (shape[2] + block[1] - 1) / block[1]};
            std::vector<std::byte> codes = noise(element_count(shape));
            std::ranges::transform(codes, codes.begin(),
                                   [](std::byte code) { return code & std::byte{0xFE}; }); // No NaN.
            const Numbers scales = small_integers(grid, 2);
            std::vector<float> wanted;
            for (std::int64_t i = 0; i < element_count(shape); ++i) {
                const std::int64_t row = i / shape[2] % shape[1];
                const std::int64_t at =
                    (i / shape[2] / shape[1] * grid[1] + row / block[0]) * grid[2] + i % shape[2] / block[1];
                wanted.push_back(static_cast<float>(to_double(DType::Float8E4M3Fn, &codes[i])) * scales.values[at]);
            }
            const SourcePtr source = CheckpointBuilder()
                                         .tensor("experts", {DType::Float8E4M3Fn, shape}, codes)
                                         .tensor("experts_scale_inv", {DType::Float32, grid}, view_of(scales.values))
                                         .build();
            const std::string option = "float32:" + std::to_string(block[0]) + "x" + std::to_string(block[1]);
            require_any_box(prepared_for(source, {"--dequantize", option}), "experts", wanted);
        };
        QCOMPARE(counterexample(200, property), std::string());
    }

    void anyBoxOfPackedBlocksIsDecoded()
    {
        const auto property = [] {
            const std::int64_t rows = draw(1, 4);
            const std::int64_t blocks = draw(1, 4);
            const std::vector<std::byte> nibbles = noise(rows * blocks * 16);
            const std::vector<std::byte> exponents(rows * blocks, std::byte{129});
            constexpr std::array<float, 8> levels{0, 0.5, 1, 1.5, 2, 3, 4, 6};
            std::vector<float> mxfp4;
            for (const std::byte pair : nibbles) {
                for (const unsigned code :
                     {std::to_integer<unsigned>(pair) % 16, std::to_integer<unsigned>(pair) / 16}) {
                    mxfp4.push_back((code < 8 ? 4.0F : -4.0F) * levels.at(code % 8));
                }
            }
            std::vector<std::byte> q8 = noise(rows * blocks * 34, 2);
            std::vector<float> ggml;
            for (std::size_t i = 0; i < q8.size(); ++i) {
                if (i % 34 < 2) {
                    q8[i] = i % 34 == 0 ? std::byte{0} : std::byte{0x38}; // The float16 0.5.
                } else {
                    ggml.push_back(0.5F * static_cast<float>(std::to_integer<std::int8_t>(q8[i])));
                }
            }
            const SourcePtr source = CheckpointBuilder()
                                         .tensor("m.blocks", {DType::UInt8, {rows, blocks, 16}}, nibbles)
                                         .tensor("m.scales", {DType::UInt8, {rows, blocks}}, exponents)
                                         .leaf({.path = "g",
                                                .kind = LeafKind::Opaque,
                                                .type = TensorType{DType::UInt8, {std::ssize(q8)}},
                                                .opaque_type = "Q8_0",
                                                .opaque_shape = Shape{rows, blocks * 32}},
                                               q8)
                                         .build();
            const PreparedPlan prepared = prepared_for(source, {"--dequantize", "float32"});
            require_any_box(prepared, "m", mxfp4);
            require_any_box(prepared, "g", ggml);
        };
        QCOMPARE(counterexample(100, property), std::string());
    }

    void anAverageIsRoundedOnceToTheDtypeThatItIsCastTo()
    {
        const Scratch scratch;
        // Their sum is just above the middle between two bfloat16 numbers, and in float32 exactly on it.
        const SourcePtr first = open_checkpoint(write_numbers(scratch / "a", {{"w", {{1}, {1 + 0x1p-8F}}}}));
        const Options sum{"--average", write_numbers(scratch / "b", {{"w", {{1}, {0x1p-40F}}}}), "--weights", "1,1"};
        const auto result = [&](const SourcePtr& source, Options options, const char* dtype) {
            options.insert(options.end(), {"--dtype", dtype});
            prepared_for(source, options).run(scratch / dtype, {.overwrite = true, .verify = true});
            return open_checkpoint(scratch / dtype);
        };
        QCOMPARE(values_of<std::uint16_t>(*result(first, sum, "bfloat16"), "w"), std::vector<std::uint16_t>{0x3F81});
        QCOMPARE(values_of<double>(*result(first, sum, "float64"), "w"), std::vector{1 + 0x1p-8 + 0x1p-40});

        const std::vector<std::uint16_t> one{0x3F80};
        const SourcePtr narrow = CheckpointBuilder().tensor("w", {DType::BFloat16, {1}}, view_of(one)).build();
        const Options mean{"--average", write_numbers(scratch / "c", {{"w", {{1}, {1 + 0x1p-20F}}}})};
        QCOMPARE(values_of<float>(*result(narrow, mean, "float32"), "w"), std::vector{1 + 0x1p-21F});
    }

    void theBitsAreTheSameOnAnyThreadsAndMemory()
    {
        const Scratch scratch;
        const auto fractions = [](const Shape& shape, std::uint64_t seed) {
            Numbers tensor = small_integers(shape, seed);
            std::ranges::transform(tensor.values, tensor.values.begin(), [](float value) { return value / 7; });
            return tensor;
        };
        const Shape shape{520, 640};
        const SourcePtr base = open_checkpoint(write_numbers(scratch / "a", {{"w.weight", fractions(shape, 1)}}));
        const Options options{
            "--average",
            write_numbers(scratch / "b", {{"w.weight", fractions(shape, 2)}}, {"--ranks", "3", "--shard", "*=-,ranks"}),
            "--adapter",
            write_factors(scratch / "dora", fractions({3, 640}, 3), fractions({520, 3}, 4), R"(, "use_dora": true)",
                          {{"w.lora_magnitude_vector", fractions({520}, 5)}})};
        Options quantised = options;
        quantised.insert(quantised.end(), {"--quantize", "fp8:40x128"});
        for (const Options& each : {options, quantised}) {
            const PreparedPlan prepared = prepared_for(base, each);
            prepared.run(scratch / "one", {.work = {.memory_bytes = 1U << 20U, .threads = 1}, .overwrite = true});
            prepared.run(scratch / "five", {.work = {.threads = 5}, .overwrite = true});
            QVERIFY(Diff(open_checkpoint(scratch / "one"), open_checkpoint(scratch / "five")).is_same());
        }
    }

    void anOverflowAndANewNanAreReportedByTensor()
    {
        const Scratch scratch;
        constexpr float infinity = std::numeric_limits<float>::infinity();
        const float nan = std::nanf("");
        const SourcePtr first = open_checkpoint(write_numbers(
            scratch / "a",
            {{"fine", {{2}, {nan, -infinity}}}, {"large", {{2}, {3e38F, 3e38F}}}, {"opposed", {{2}, {infinity, 1}}}}));
        const std::string second = write_numbers(
            scratch / "b",
            {{"fine", {{2}, {nan, -infinity}}}, {"large", {{2}, {3e38F, 0}}}, {"opposed", {{2}, {-infinity, nan}}}});
        QCOMPARE(prepared_for(first, {"--average", second, "--weights", "1,1"}).run(scratch / "out", {}).warnings,
                 (Options{"'large': 1 value overflowed float32", "'opposed': 2 values became NaN"}));
    }

    void everyMutantOfTheArithmeticIsCaught()
    {
        const Scratch scratch;
        const PreparedPlan prepared = plan_with_every_stage(scratch);
        QVERIFY(prepared.check().passed());
        int mutants = 0;
        const auto property = [&] {
            Plan plan = prepared.plan();
            Computation computed = *plan.computed;
            if (mutate_arithmetic(computed)) {
                ++mutants;
                plan.computed = std::make_shared<const Computation>(std::move(computed));
                require(!check_plan(plan, prepared.checkpoints()).passed(), "the mutant passed");
            }
        };
        QCOMPARE(counterexample(600, property), std::string());
        QVERIFY(mutants > 300);
    }

    /// The plan and its source then agree, as they would if the planner were at fault.
    void theCheckerProvesPiecesAndShapesForItself()
    {
        const Scratch scratch;
        const PreparedPlan prepared = plan_with_every_stage(scratch);
        const auto passes = [&](Operation operation, const std::function<void(ComputedTensor&)>& spoil) {
            Computation computed = *prepared.plan().computed;
            spoil(*std::find_if(computed.tensors.rbegin(), computed.tensors.rend(),
                                [&](const ComputedTensor& tensor) { return tensor.operation == operation; }));
            Plan plan = prepared.plan();
            Checkpoint source = *prepared.checkpoints().front();
            source.computed = plan.computed = std::make_shared<const Computation>(std::move(computed));
            return check_plan(plan, std::array{&std::as_const(source)}).passed();
        };
        QVERIFY(passes(Operation::Gather, [](ComputedTensor& /*tensor*/) {}));
        QVERIFY(!passes(Operation::Gather, [](ComputedTensor& tensor) { --tensor.pieces[0].from.offset[0]; }));
        QVERIFY(!passes(Operation::Gather, [](ComputedTensor& tensor) { tensor.pieces.clear(); }));
        QVERIFY(!passes(Operation::Scale, [](ComputedTensor& tensor) { tensor.sizes[0] = 2; }));
        QVERIFY(!passes(Operation::Sum, [](ComputedTensor& tensor) { tensor.numbers.pop_back(); }));
        QVERIFY(!passes(Operation::LowRank,
                        [](ComputedTensor& tensor) { std::swap(tensor.operands[1], tensor.operands[2]); }));
        QVERIFY(!passes(Operation::Fp8Scales, [](ComputedTensor& tensor) { tensor.sizes[1] = 2; }));
        QVERIFY(!passes(Operation::Fp8Codes, [](ComputedTensor& tensor) { tensor.sizes.clear(); }));
    }

    void onlyAPlanWithArithmeticIsOfVersion2()
    {
        const Scratch scratch;
        const PreparedPlan prepared = plan_with_every_stage(scratch);
        save_plan(prepared.plan(), scratch / "out", scratch / "plan.json");
        QVERIFY(read_file(scratch / "plan.json").find(R"("version": 2)") < 60);
        const SavedPlan saved = load_plan(scratch / "plan.json");
        QVERIFY(saved.plan.computed->tensors == prepared.plan().computed->tensors);
        run_job(saved.plan, open_sources(saved.plan), saved.destination);
        QCOMPARE(open_checkpoint(scratch / "out")->checkpoint().leaves.size(), std::size_t{4});

        const Plan plain = make_plan(open_checkpoint(scratch / "fp8")->checkpoint(), {});
        QVERIFY(plan_to_json({plain, "x"}).find(R"("version": 1)") < 60);
    }

    void aSourceThatWasNotComputedIsRefused()
    {
        const Scratch scratch;
        const SourcePtr source = open_checkpoint(write_numbers(scratch / "a", {{"w", {{1}, {1}}}}));
        const Recipe recipe = recipe_of({"--average", write_numbers(scratch / "b", {{"w", {{1}, {2}}}})});
        VERIFY_ERROR(make_plan(source->checkpoint(), recipe), ErrorKind::Usage, "has not been computed",
                     "rerouted_for");
        const std::vector<SourcePtr> sources = with_further_sources(source, recipe);
        run_job(make_plan(checkpoints_of(sources), recipe), sources, scratch / "out");
        QCOMPARE(read_numbers(scratch / "out").at("w").values, std::vector{1.5F});
    }
};

SHARDSCOPE_SUITE(ComputedTest)

} // namespace
} // namespace shardscope::test

#include "computed_test.moc"
