#include "core/formats/memory_source.hpp"
#include "core/run/job.hpp"
#include "tests/cli/harness.hpp"

namespace shardscope::test {
namespace {

class LsTest : public QObject {
    Q_OBJECT

    Scratch scratch_;
    std::string sample_ = write_sample(scratch_);

private slots:
    void showsATreeInNaturalOrder()
    {
        const std::string text = output_of({"ls", sample_});
        VERIFY_CONTAINS(text, "5 leaves");
        QCOMPARE(text.substr(text.find("NAME")),
                 std::string("NAME         TYPE     SHAPE   SIZE  LAYOUT      NOTE\n"
                             "model                         99 B\n"
                             "  abc        uint8    [3]      3 B  replicated\n"
                             "  layers                      96 B\n"
                             "    2.w      int32    [4, 3]  48 B  dp\n"
                             "    10.w     int32    [4, 3]  48 B  dp\n"
                             "optimizer/m  float32  [4]     16 B  replicated\n"
                             "step         int                                = 900\n"));
        VERIFY_CONTAINS(output_of({"ls", sample_, "--flat"}), "\nmodel/layers.10.w  int32");
    }

    void patternsChooseLeaves()
    {
        const Outcome outcome = run({"ls", sample_, "*layers.2", "step", "--json"});
        QCOMPARE(outcome.json().value("leaves").toArray().size(), 2);
        QCOMPARE(compact(outcome.leaf("step")), std::string(R"({"kind":"value","path":"step","value":900})"));
        QCOMPARE(compact(outcome.leaf("model/layers.2.w")["shape"]), std::string("[4,3]"));
        QCOMPARE(outcome.json().value("ranks").toInt(), 2);
        QCOMPARE(outcome.json().value("format").toString(), "hdf5");
    }

    void showsShards()
    {
        QCOMPARE(compact(run({"ls", sample_, "--shards", "--json"}).leaf("model/layers.2.w")["shards"]),
                 std::string(R"([{"offset":[0,0],"rank":0,"shape":[2,3]},{"offset":[2,0],"rank":1,"shape":[2,3]}])"));
        VERIFY_CONTAINS(output_of({"ls", sample_, "--shards"}), "rank 1: [2:4, 0:3]");
    }

    void hashesMatchTheStandardsExample()
    {
        const char* of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"; // FIPS 180
        QCOMPARE(run({"ls", sample_, "--sha256", "--json"}).leaf("model/abc")["sha256"].toString(), of_abc);
        VERIFY_CONTAINS(output_of({"ls", sample_, "--sha256"}), of_abc);
    }

    void integersKeepEveryDigit()
    {
        const std::string digits = "340282366920938463463374607431768211455";
        save_checkpoint(CheckpointBuilder().value("state", BigInteger{digits}).build(), scratch_ / "big");
        VERIFY_CONTAINS(output_of({"ls", scratch_ / "big", "--json"}), "\"value\": " + digits + "}");
    }

    void textFromAFileNeverControlsTheTerminal()
    {
        const std::string file = scratch_ / "odd.safetensors";
        const std::string metadata = R"("__metadata__": {"k\u001b": "v\u009b\u202e"})";
        const std::string name = "\"a\\u001b[2J\\n\\\"\\\\\\u009bé😀\"";
        const std::string entry = R"({"dtype": "U8", "shape": [1], "data_offsets": [0, 1]})";
        write_file(file, safetensors_bytes("{" + metadata + ", " + name + ": " + entry + "}", "x"));
        for (const Words& words : {Words{"ls", file},
                                   {"ls", file, "--flat"},
                                   {"ls", file, "--json"},
                                   {"cat", file, "a\x1b"},
                                   {"restore", file, scratch_ / "x", "--dry-run"}}) {
            const Outcome outcome = run(words);
            const QString said = QString::fromStdString(outcome.out + outcome.err);
            for (const char16_t control : {0x1B, 0x9B, 0x202E}) {
                QVERIFY(!said.contains(QChar(control)));
            }
            QVERIFY(!said.contains("2J\n"));
        }
        VERIFY_CONTAINS(output_of({"ls", file}), "k\\x1b");
        const Outcome outcome = run({"ls", file, "--json"});
        QCOMPARE(outcome.leaf("a\x1b[2J\n\"\\\u009bé😀")["dtype"].toString(), "uint8");
        QCOMPARE(outcome.json().value("metadata")["k\x1b"].toString(), QString("v\u009b") + QChar(0x202E));
    }
};

SHARDSCOPE_SUITE(LsTest)

} // namespace
} // namespace shardscope::test

#include "ls_test.moc"
