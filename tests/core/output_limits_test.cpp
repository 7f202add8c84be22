#include "core/formats/memory_source.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/text.hpp"
#include "core/plan/checker.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

class OutputLimitsTest : public QObject {
    Q_OBJECT

    const std::vector<std::byte> data_ = noise(12);
    const TensorType type_{DType::Float32, {3}};

    /// After requiring that the checker passes it.
    static Plan plan(const CheckpointBuilder& tree, const std::vector<std::string>& words)
    {
        const auto source = tree.build();
        Plan made = make_plan(source->checkpoint(), recipe_of(words));
        require_no_problems(check_plan(made, std::array{&source->checkpoint()}).problems);
        return made;
    }

    static std::string paths(const Plan& made)
    {
        std::vector<std::string> names;
        std::ranges::transform(made.target.leaves, std::back_inserter(names),
                               [](const Leaf& leaf) { return leaf.path + (leaf.tied_to ? "=" + *leaf.tied_to : ""); });
        return join(names, " ");
    }

private slots:
    void whatCannotBeHeldIsListedFirst()
    {
        const auto tree =
            CheckpointBuilder().tensor("m/w", type_, data_).tensor("m/b", type_, data_).value("step", std::int64_t{9});
        const Plan made = plan(tree, {"--to", "safetensors", "--skip", "m/b"});
        QCOMPARE(paths(made), "m.w");
        QCOMPARE(join(made.warnings, "\n"), "safetensors cannot hold 1 Placeholder, which will be left out: 'm/b'\n"
                                            "safetensors cannot hold 1 value, which will be left out: 'step'");
        QCOMPARE(made.entries[2].verdict, Verdict::Unused);
        QCOMPARE(made.notices.at(0).level, Notice::Level::Note);
        QCOMPARE(made.notices.at(1).level, Notice::Level::Warning);
        QVERIFY(made.notices[1].message.facts().leaf == "step");
    }

    void theNativeFormatHoldsEveryDType()
    {
        for (const DType dtype : all_dtypes()) {
            QVERIFY(output_traits("").dtypes.contains(dtype));
            QVERIFY(!traits_of("a new format").dtypes.contains(dtype));
        }
        VERIFY_ERROR(output_traits("gguf"), ErrorKind::Usage, "use hdf5, safetensors, torch, dcp, orbax or npz");
    }

    void aConflictCarriesTheRemedyThatMendsIt()
    {
        const auto source = CheckpointBuilder()
                                .tensor("half*", {DType::BFloat16, {6}}, data_)
                                .tensor("a/b", type_, data_)
                                .tensor("a.b", type_, data_)
                                .tensor("__metadata__", type_, data_)
                                .tensor("checkpoint", type_, data_)
                                .tensor("a/b/Adam", type_, data_)
                                .tensor("empty", {DType::UInt8, {0}}, {})
                                .build();
        for (const std::string_view format : output_format_names().subspan(1)) {
            Recipe recipe{.format = std::string(format)};
            const auto problems = make_plan(source->checkpoint(), recipe).problems;
            QVERIFY(!problems.empty());
            for (const Problem& problem : problems) {
                QVERIFY(problem.details.text() == problem.message && problem.details.facts().leaf == problem.path);
                const Remedy mend = problem.details.remedies().at(0);
                apply_option(recipe, mend.option, mend.value);
            }
            QVERIFY(make_plan(source->checkpoint(), recipe).problems.empty());
        }
    }

    void aLossyCastWarnsUnlessItWasAskedFor()
    {
        const auto source = CheckpointBuilder().tensor("w", {DType::Int16, {6}}, data_).build();
        const auto wanted = CheckpointBuilder().tensor("w", {DType::Int8, {12}}, data_).build();
        const std::array both{&source->checkpoint(), &wanted->checkpoint()};
        QCOMPARE(make_plan(*both[0], recipe_of({"--cast", "w=int8"})).notices.at(0).level, Notice::Level::Note);
        QCOMPARE(make_plan(both, recipe_of({"--like", "wanted", "--resize", "w=like"})).notices.at(0).level,
                 Notice::Level::Warning);
    }

    void namesThatCollideAreConflicts()
    {
        const auto tree = CheckpointBuilder().tensor("a/b", type_, data_).tensor("a.b", type_, data_);
        for (const char* format : {"safetensors", "dcp", "orbax"}) {
            VERIFY_ERROR(plan(tree, {"--to", format}), ErrorKind::Conflict, "'a/b'", "'a.b'", "--skip 'a.b$'");
        }
        QCOMPARE(paths(plan(tree, {"--to", "torch"})), "a/b a.b");
        VERIFY_ERROR(
            plan(CheckpointBuilder().tensor("w", type_, data_).tensor("w/Adam", type_, data_), {"--to", "torch"}),
            ErrorKind::Conflict, "'w/Adam'");
        VERIFY_ERROR(plan(CheckpointBuilder().tensor("..%2Fx", type_, data_), {"--to", "orbax"}), ErrorKind::Conflict,
                     "file name");
    }

    void aDTypeThatTheTargetLacksNamesItsCast()
    {
        const auto tree = CheckpointBuilder().tensor("w", {DType::BFloat16, {6}}, data_);
        VERIFY_ERROR(plan(tree, {"--to", "npz"}), ErrorKind::Conflict, "'w' is bfloat16", "--cast 'w$=float32'");
        QCOMPARE(plan(tree, {"--to", "npz", "--cast", "w$=float32"}).totals.written, 24U);
    }

    void meshesThatAFormatCannotHold()
    {
        const auto tree = CheckpointBuilder().tensor("w", type_, data_);
        VERIFY_ERROR(plan(tree, {"--to", "safetensors", "--ranks", "2"}), ErrorKind::Usage, "no ranks");
        VERIFY_ERROR(plan(tree, {"--to", "orbax", "--ranks", "2", "--shard", "w=ranks"}), ErrorKind::Conflict, "'w'",
                     "evenly");
        QCOMPARE(plan(tree, {"--to", "orbax", "--ranks", "2"}).entries[0].reason,
                 "replicated, as JAX cannot cut it that way");
    }

    void tiedTensorsAreKeptOnceOrTwice()
    {
        const auto tree = CheckpointBuilder()
                              .tensor("m/embed", type_, data_)
                              .leaf({.path = "m/head", .type = type_, .tied_to = "m/embed"}, data_);
        QCOMPARE(paths(plan(tree, {"--root", "m"})), "embed head=embed");
        QCOMPARE(paths(plan(tree, {"--tied", "one"})), "m/embed");
        QCOMPARE(paths(plan(tree, {"--tied", "one", "--skip", "m/embed", "--to", "npz"})), "m%2Fhead");
        QCOMPARE(paths(plan(tree, {"--cast", "m/head=float16"})), "m/embed m/head");
    }
};

SHARDSCOPE_SUITE(OutputLimitsTest)

} // namespace
} // namespace shardscope::test

#include "output_limits_test.moc"
