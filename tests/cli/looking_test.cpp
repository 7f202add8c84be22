#include "core/formats/memory_source.hpp"
#include "core/run/job.hpp"
#include "tests/cli/harness.hpp"
#include "tests/support/letter_files.hpp"

namespace shardscope::test {
namespace {

class LookingTest : public QObject {
    Q_OBJECT

private slots:
    void statsAreOfTensorsAndShards()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        const Outcome outcome = run({"stats", sample, "--shards", "--json"});
        const QJsonObject counting = outcome.leaf("model/layers.2.w");
        QCOMPARE(counting["mean"].toDouble(), 5.5);
        QCOMPARE(counting["shards"][1]["min"].toDouble(), 6.0);
        QCOMPARE(outcome.leaf("optimizer/m")["nans"].toInt(), 1);
        const std::string text = output_of({"stats", sample, "--sort", "nans"});
        QVERIFY(text.find("optimizer/m") < text.find("model/abc"));
        VERIFY_CONTAINS(text, "4 tensors, 1 with NaN or infinity");
        VERIFY_REFUSAL(run({"stats", sample, "--sort", "size"}), 2, "--sort", "norm");
    }

    void diffExitsWithItsVerdict()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        const std::string cast = scratch / "cast";
        const std::string recipe = scratch / "recipe.json";
        output_of({"reshard", sample, cast, "--ranks", "3", "--cast", "*=bfloat16", "--save-recipe", recipe});
        VERIFY_CONTAINS(output_of({"diff", sample, cast, "--recipe", recipe}), "Same: 5 leaves with equal values.");
        const Outcome outcome = run({"diff", sample, cast, "--json"});
        QCOMPARE(outcome.status, 1);
        QCOMPARE(outcome.leaf("optimizer/m")["change"].toString(), "retyped");
        QCOMPARE(outcome.leaf("optimizer/m")["max_abs"].toDouble(), 205.0 / 2048 - static_cast<double>(0.1F));
        VERIFY_REFUSAL(run({"diff", sample, cast, "--atol", "-1"}), 2, "--atol", "-1");
    }

    void whatWasNotLookedIntoIsNamed()
    {
        const Scratch scratch;
        const std::string part = scratch / "part";
        const std::string blob = "blob";
        save_checkpoint(CheckpointBuilder()
                            .leaf({.path = "q",
                                   .kind = LeafKind::Opaque,
                                   .type = TensorType{DType::UInt8, {4}},
                                   .opaque_type = "Q8_0"},
                                  std::as_bytes(std::span(blob)))
                            .placeholder("skipped")
                            .build(),
                        part);
        VERIFY_CONTAINS(output_of({"stats", part}),
                        "Not measured: 1 opaque leaf ('q').\nNot measured: 1 Placeholder ('skipped').");
        QCOMPARE(run({"stats", part, "q", "--json"}).json().value("notices").toArray().size(), 1);
        const std::string same = output_of({"diff", part, part});
        VERIFY_CONTAINS(same,
                        "Not compared: 1 Placeholder ('skipped') in B. Compared only as bytes: 1 opaque leaf ('q').");
        const Outcome nothing = run({"diff", part, part, "skipped", "--json"});
        QCOMPARE(nothing.status, 1);
        QVERIFY(!nothing.json().value("same").toBool(true));
        QCOMPARE(nothing.json().value("notices").toArray().size(), 2);
    }

    void anUnknownTypeIsNotCalledDamage()
    {
        const Scratch scratch;
        const std::string file = scratch / "new.gguf";
        write_unknown_type(file);
        for (const Words& words : {Words{"ls", file}, Words{"stats", file}, Words{"diff", file, file}}) {
            const std::string said = run(words).out;
            VERIFY_CONTAINS(said, words.front() == "diff" ? "Cannot tell: 1 unreadable" : "unsupported");
            QVERIFY(!QString::fromStdString(said).contains("damaged", Qt::CaseInsensitive));
        }
    }

    void damageIsNeverTakenForAValue()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        const std::string copy = scratch / "copy";
        output_of({"restore", sample, copy});
        for (const auto& entry : std::filesystem::directory_iterator(copy)) {
            if (entry.path().filename().string().starts_with("rank-00001")) {
                std::filesystem::resize_file(entry.path(), 100);
            }
        }
        for (const Words& words : {Words{"stats", copy}, Words{"diff", sample, copy}, Words{"diff", copy, sample}}) {
            const Outcome outcome = run(words);
            QCOMPARE(outcome.status, 2);
            VERIFY_CONTAINS(outcome.err, "rank-00001");
        }
    }
};

SHARDSCOPE_SUITE(LookingTest)

} // namespace
} // namespace shardscope::test

#include "looking_test.moc"
