#include "core/demo/demo.hpp"
#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/view/values/diff_text.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <cmath>

namespace shardscope::test {
namespace {

std::string changes(const Diff& diff)
{
    std::string text;
    for (const std::size_t i : differing_rows(diff)) {
        const DiffRowText row = diff_row_text(diff, diff.leaves()[i]);
        text += row.change + " " + row.path + ";";
    }
    return text;
}

template <typename Number>
SourcePtr one_tensor(DType dtype, const std::vector<Number>& numbers, std::int64_t rows = 1)
{
    return CheckpointBuilder().tensor("w", {dtype, {rows, std::ssize(numbers) / rows}}, view_of(numbers)).build();
}

class DiffTest : public QObject {
    Q_OBJECT

private slots:
    void eachKindOfChangeIsNamed()
    {
        const std::vector<float> floats{1, 2, 3, 4};
        const std::vector<float> others{1, 2, 3, 5};
        const std::vector<std::int32_t> integers{1, 2, 3, 4};
        const TensorType type{DType::Float32, {4}};
        CheckpointBuilder a;
        for (const char* path : {"changed", "gone", "model/flat", "reshaped", "retyped", "skipped"}) {
            a.tensor(path, type, view_of(floats));
        }
        a.value("step", std::int64_t{1}).value("lr", 0.5).placeholder("never");
        CheckpointBuilder b;
        b.tensor("changed", type, view_of(others)).tensor("model.flat", type, view_of(floats));
        b.tensor("new", type, view_of(floats)).tensor("reshaped", {DType::Float32, {2, 2}}, view_of(floats));
        b.tensor("retyped", {DType::Int32, {4}}, view_of(integers)).placeholder("skipped");
        b.value("step", std::int64_t{2}).value("lr", 0.75);

        const std::string structure = "added new;reshaped reshaped;retyped retyped;removed skipped;";
        QCOMPARE(changes(Diff(a.build(), b.build())),
                 "changed changed;removed gone;changed lr;" + structure + "changed step;");
        QCOMPARE(changes(Diff(a.build(), b.build(), {.structure_only = true})), "removed gone;" + structure);
        QCOMPARE(changes(Diff(a.build(), b.build(), {.tolerance = {1, 0}})),
                 "removed gone;" + structure + "changed step;");
        QCOMPARE(changes(Diff(a.build(), b.build(), {.patterns = {"new", "model"}})), "added new;");
        VERIFY_ERROR(Diff(a.build(), b.build(), {.patterns = {"gome"}}), ErrorKind::Usage, "gome", "gone");
    }

    void largeIntegersAreComparedExactly()
    {
        const std::vector<std::int64_t> a{INT64_MAX, 1};
        const std::vector<std::int64_t> b{INT64_MAX - 1, 1};
        const Diff diff(one_tensor(DType::Int64, a), one_tensor(DType::Int64, b));
        QCOMPARE(diff_row_text(diff, diff.leaves()[0]).absolute, "1 at [0, 0]");
    }

    void errorsAreFoundAcrossSlabs()
    {
        std::vector<float> a(1200 * 1000, 8.0F);
        a[5] = NAN;
        a[1'100'007] = 1.5F;
        std::vector<float> b = a;
        b[400'001] = INFINITY;
        b[700'003] = 10.0F;
        b[900'000] = 10.0F;
        b[1'100'007] = 0.5F;
        const Diff diff(one_tensor(DType::Float32, a, 1200), one_tensor(DType::Float32, b, 1200));
        const DiffRowText row = diff_row_text(diff, diff.leaves()[0]);
        QCOMPARE(row.differing, "4 of 1,200,000, 1 not finite");
        QCOMPARE(row.absolute, "2 at [700, 3]");
        QCOMPARE(row.relative, "2 at [1100, 7]");

        std::vector<double> wanted(a.size());
        wanted[400'001] = INFINITY;
        wanted[700'003] = wanted[900'000] = 2;
        wanted[1'100'007] = -1;
        QVERIFY(values_of<double>(*diff.difference(diff.leaves()[0]), "w") == wanted);
    }

    void aRecipeProvesItsConversionToEachFormat()
    {
        const Scratch scratch;
        write_demo(scratch / "demo");
        const SourcePtr demo = open_checkpoint(scratch / "demo");
        for (const std::string format : {"hdf5", "safetensors", "torch", "dcp", "orbax", "npz"}) {
            const std::vector<std::string> words{"--to", format,   "--only",    "model",       "--only",
                                                 "step", "--cast", "*=float16", "--transpose", "*lm_head.weight=1,0"};
            const SourcePtr result = run_recipe(demo, scratch / format, words);
            QCOMPARE(format + changes(Diff(demo, result, {.recipe = recipe_of(words)})), format);
            QCOMPARE(Diff(demo, result).count(Change::Reshaped), 1U);
        }
    }
};

SHARDSCOPE_SUITE(DiffTest)

} // namespace
} // namespace shardscope::test

#include "diff_test.moc"
