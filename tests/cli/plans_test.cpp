#include "tests/cli/harness.hpp"

namespace shardscope::test {
namespace {

class PlansTest : public QObject {
    Q_OBJECT

private slots:
    void saveCheckAndRun()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        const std::string plan = scratch / "plan.json";
        const std::string preview =
            output_of({"reshard", sample, scratch / "out", "--ranks", "3", "--dry-run", "--save-plan", plan});
        VERIFY_CONTAINS(preview, "written exactly once");
        VERIFY_CONTAINS(output_of({"check", plan, "--rank-memory", "1KiB"}), "fits in 1 KiB");
        QVERIFY(!std::filesystem::exists(scratch / "out"));

        const Outcome tight = run({"check", plan, "--rank-memory", "20", "--json"});
        QCOMPARE(tight.status, 1);
        QCOMPARE(compact(tight.json()["rank_bytes"]), "[67,67,19]");
        QCOMPARE(tight.json().value("problems")[0]["kind"].toString(), "capacity");

        output_of({"run", plan, "--verify"});
        QCOMPARE(output_of({"cat", scratch / "out", "model/abc", "--raw"}), "abc");
        VERIFY_REFUSAL(run({"run", plan, "--json"}), 2, "already exists");
    }

    void jsonHasTheFactsOfProblemsAndNotices()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        const Outcome lossy = run({"restore", sample, scratch / "out.npz", "--to", "npz", "--dry-run", "--json"});
        const QJsonValue notice = lossy.json().value("notices")[0];
        QCOMPARE(notice["level"].toString(), "warning");
        QCOMPARE(notice["message"], lossy.json().value("warnings")[0]);

        const Outcome clash = run({"restore", sample, scratch / "out.npz", "--to", "npz", "--only", "optimizer",
                                   "--cast", "optimizer=bfloat16", "--json"});
        const QJsonValue conflict = clash.json().value("problems")[0];
        QCOMPARE(conflict["leaf"].toString(), "optimizer/m");
        QCOMPARE(conflict["remedies"][0]["option"].toString(), "cast");

        const auto lost = file_starting_with(sample, "rank-00001");
        std::filesystem::remove(lost);
        const QJsonValue damage = run({"restore", sample, scratch / "out", "--json"}).json().value("problems")[0];
        QCOMPARE(damage["cause"].toString(), "missing");
        QCOMPARE(damage["file"].toString().toStdString(), lost.string());
    }

    void aLoaderStateReshardsAfterATripThroughOrbax()
    {
        const Scratch scratch;
        output_of({"demo", scratch / "demo"});
        output_of({"restore", scratch / "demo", scratch / "orbax", "--to", "orbax", "--only", "loader", "--verify"});
        output_of({"reshard", scratch / "orbax", scratch / "on-3", "--ranks", "3"});
        QCOMPARE(output_of({"cat", scratch / "on-3", "loader/ranks"}), "3\n");
        QCOMPARE(output_of({"cat", scratch / "on-3", "loader/consumed"}),
                 output_of({"cat", scratch / "demo", "loader/consumed"}));
    }

    void aBrokenPlanIsRefused()
    {
        const Scratch scratch;
        const std::string plan = scratch / "plan.json";
        output_of(
            {"reshard", write_sample(scratch), scratch / "out", "--ranks", "2", "--dry-run", "--save-plan", plan});
        const QByteArray text = QByteArray::fromStdString(read_file(plan));
        write_file(plan, QByteArray(text).replace("[0,0],\"shape\":[4,3]", "[0,0],\"shape\":[3,3]").toStdString());
        for (const char* command : {"check", "run"}) {
            const Outcome outcome = run({command, plan});
            QCOMPARE(outcome.status, 1);
            VERIFY_CONTAINS(outcome.err, "'model/layers.2.w': [3:4, 0:3] on rank 1 is never written");
        }
        QVERIFY(!std::filesystem::exists(scratch / "out"));
        write_file(plan, text.left(300).toStdString());
        VERIFY_REFUSAL(run({"check", plan}), 2, "plan.json", "JSON");
    }
};

SHARDSCOPE_SUITE(PlansTest)

} // namespace
} // namespace shardscope::test

#include "plans_test.moc"
