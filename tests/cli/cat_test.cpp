#include "core/formats/memory_source.hpp"
#include "core/run/job.hpp"
#include "tests/cli/harness.hpp"

#include <numeric>

namespace shardscope::test {
namespace {

class CatTest : public QObject {
    Q_OBJECT

    Scratch scratch_;
    std::string sample_ = write_sample(scratch_);

private slots:
    void slicesAsPythonDoes_data()
    {
        QTest::addColumn<QString>("values");
        QTest::newRow("") << "[[0,1,2],[3,4,5],[6,7,8],[9,10,11]]";
        QTest::newRow("1:3,:2") << "[[3,4],[6,7]]";
        QTest::newRow("-1") << "[9,10,11]";
        QTest::newRow("-2:") << "[[6,7,8],[9,10,11]]";
        QTest::newRow("[1, -1]") << "5";
        QTest::newRow("...,1") << "[1,4,7,10]";
        QTest::newRow("-99:1,1:99") << "[[1,2]]";
        QTest::newRow("3:1") << "[]";
    }

    void slicesAsPythonDoes()
    {
        QFETCH(QString, values);
        const Outcome outcome = run({"cat", sample_, "model/layers.2.w", "--slice", QTest::currentDataTag(), "--json"});
        QCOMPARE(compact(outcome.json().value("values")), values.toStdString());
    }

    void refusesASliceThatDoesNotFit()
    {
        const auto sliced = [&](const char* slice) { return run({"cat", sample_, "model/abc", "--slice", slice}); };
        VERIFY_REFUSAL(sliced("3"), 2, "model/abc", "index 3", "size is 3");
        VERIFY_REFUSAL(sliced("-4"), 2, "index -4");
        VERIFY_REFUSAL(sliced("0,0"), 2, "2 entries for 1 dimension");
        VERIFY_REFUSAL(sliced("::2"), 2, "step");
        VERIFY_REFUSAL(sliced("a:b"), 2, "'a'");
        VERIFY_REFUSAL(run({"cat", sample_, "step", "--slice", "0"}), 2, "'step'", "value");
    }

    void printsNestedAndAligned()
    {
        QCOMPARE(output_of({"cat", sample_, "model/layers.2.w", "--slice", "2:"}),
                 std::string("[[ 6,  7,  8],\n [ 9, 10, 11]]\n"));
        QCOMPARE(output_of({"cat", sample_, "model/layers.2.w", "--slice", "2,1"}), std::string("7\n"));
        QCOMPARE(output_of({"cat", sample_, "step"}), std::string("900\n"));
    }

    void abbreviatesABigTensorButStreamsAllOfIt()
    {
        std::vector<std::int32_t> counting(600'000);
        std::iota(counting.begin(), counting.end(), 0);
        const auto bytes = std::as_bytes(std::span(counting));
        const std::string big = scratch_ / "big";
        save_checkpoint(CheckpointBuilder().tensor("w", {DType::Int32, {2, 300, 1000}}, bytes).build(), big);

        VERIFY_CONTAINS(output_of({"cat", big, "w", "--slice", "1,:,10:"}),
                        "[[300010, 300011, 300012, ..., 300997, 300998, 300999],\n"
                        " [301010, 301011, 301012, ..., 301997, 301998, 301999],\n"
                        " [302010, 302011, 302012, ..., 302997, 302998, 302999],\n"
                        " ...,\n"
                        " [597010, 597011, 597012, ..., 597997, 597998, 597999],\n"
                        " [598010, 598011, 598012, ..., 598997, 598998, 598999],\n"
                        " [599010, 599011, 599012, ..., 599997, 599998, 599999]]\n"
                        "int32[300, 990], abbreviated");
        QVERIFY(output_of({"cat", big, "w", "--raw"}) ==
                std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
        QCOMPARE(run({"cat", big, "w", "--json"}).json().value("values")[1][299][999].toInt(), 599'999);
    }

    void jsonHoldsExactFloatsAndNamesTheRest()
    {
        const std::string text = output_of({"cat", sample_, "optimizer/m", "--json", "--slice", "3"});
        VERIFY_CONTAINS(text, "\"values\": 2.0");
        QCOMPARE(compact(run({"cat", sample_, "optimizer/m", "--json"}).json().value("values")),
                 std::string(R"([0.10000000149011612,"nan","-inf",2])"));
    }

    void rawBytesStayOffATerminal()
    {
        QCOMPARE(output_of({"cat", sample_, "model/abc", "--raw", "--slice", "1:"}), std::string("bc"));
        VERIFY_REFUSAL(run({"cat", sample_, "model/abc", "--raw"}, {.terminal = true}), 2, "terminal");
    }

    void perRankStateNeedsARank()
    {
        CheckpointBuilder builder(Mesh::parse("2"));
        for (const int rank : {0, 1}) {
            builder.leaf({.path = "seed", .kind = LeafKind::Value, .rank = rank, .value = std::int64_t{40 + rank}});
        }
        const std::string file = scratch_ / "per-rank";
        save_checkpoint(builder.build(), file);
        QCOMPARE(output_of({"cat", file, "seed", "--rank", "1"}), std::string("41\n"));
        VERIFY_REFUSAL(run({"cat", file, "seed"}), 2, "'seed'", "rank");
        QCOMPARE(run({"ls", file, "--json"}).json().value("leaves")[1]["rank"].toInt(), 1);
        VERIFY_REFUSAL(run({"cat", sample_, "step", "--rank", "1"}), 2, "not per-rank");
    }

    void aPlaceholderIsAnErrorThatNamesIt()
    {
        const std::string part = scratch_ / "part";
        output_of({"restore", sample_, part, "--only", "model"});
        VERIFY_REFUSAL(run({"cat", part, "optimizer/m"}), 2, "optimizer/m", "Placeholder");
        VERIFY_REFUSAL(run({"cat", part, "step", "--json"}), 2, "step", "Placeholder");
    }
};

SHARDSCOPE_SUITE(CatTest)

} // namespace
} // namespace shardscope::test

#include "cat_test.moc"
