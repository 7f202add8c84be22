#include "tests/cli/harness.hpp"

namespace shardscope::test {
namespace {

class IdsTest : public QObject {
    Q_OBJECT

private slots:
    void anIdKeepsItsEmbeddingThroughAPlanFile()
    {
        const Scratch scratch;
        output_of({"demo", scratch / "demo", "--id-table"});
        const Outcome refused = run({"reshard", scratch / "demo", scratch / "out", "--ranks", "3"});
        QCOMPARE(refused.status, 1);
        VERIFY_CONTAINS(refused.err, "--id-hash-size");
        output_of({"reshard", scratch / "demo", scratch / "out", "--ranks", "3", "--id-hash-size", "10000", "--dry-run",
                   "--save-plan", scratch / "plan"});
        output_of({"run", scratch / "plan", "--verify"});

        const auto table = [&](const char* name, const std::string& id) {
            return run({"ids", scratch / name, "--lookup", id, "--id-hash-size", "10000", "--top", "500", "--json"})
                .json()
                .value("tables")[0];
        };
        const QJsonArray held = table("demo", "0")["hottest"].toArray();
        QVERIFY(held.size() > 100);
        QCOMPARE(table("out", "0")["occupancy"].toArray().size(), 3);
        for (const QJsonValue& entry : {held.first(), held[50], held.last()}) {
            const std::string id = std::to_string(entry["id"].toInteger());
            QCOMPARE(table("out", id)["found"]["embedding"].toArray().size(), 8);
            QCOMPARE(compact(table("out", id)["found"]["embedding"]), compact(table("demo", id)["found"]["embedding"]));
        }
        QCOMPARE(run({"ids", scratch / "out", "--id-hash-size", "50"}).status, 1);
    }
};

SHARDSCOPE_SUITE(IdsTest)

} // namespace
} // namespace shardscope::test

#include "ids_test.moc"
