#include "tests/cli/harness.hpp"

namespace shardscope::test {
namespace {

class BadInputTest : public QObject {
    Q_OBJECT

private slots:
    void aMissingFile()
    {
        const Scratch scratch;
        for (const char* command : {"ls", "verify"}) {
            VERIFY_REFUSAL(run({command, scratch / "absent"}), 2, scratch / "absent");
        }
        VERIFY_REFUSAL(run({"restore", write_sample(scratch), scratch / "x", "--recipe", scratch / "absent.json"}), 2,
                       "absent.json");
    }

    void aGitLfsPointer()
    {
        const Scratch scratch;
        write_file(scratch / "model.safetensors", "version https://git-lfs.github.com/spec/v1\noid sha256:" +
                                                      std::string(64, '0') + "\nsize 352824413\n");
        VERIFY_REFUSAL(run({"ls", scratch / "model.safetensors"}), 2, "model.safetensors", "LFS");
    }

    void aTruncatedFileStillListsAndItsWholePartsRestore()
    {
        const Scratch scratch;
        const std::string file = scratch / "cut.safetensors";
        write_file(file, safetensors_bytes(R"({"a":{"dtype":"U8","shape":[2],"data_offsets":[0,2]},
                                               "b":{"dtype":"U8","shape":[4],"data_offsets":[2,6]}})",
                                           "123"));
        VERIFY_CONTAINS(output_of({"ls", file}), "DAMAGED");
        QVERIFY(run({"ls", file, "--json", "--shards"}).leaf("b")["damage"].toString().contains("truncated"));
        VERIFY_REFUSAL(run({"ls", file, "--sha256", "--json"}), 2, "cut.safetensors", "truncated");
        VERIFY_REFUSAL(run({"cat", file, "b"}), 2, "cut.safetensors", "truncated");
        VERIFY_REFUSAL(run({"restore", file, scratch / "x"}), 2, "cut.safetensors", "truncated");
        QCOMPARE(run({"verify", file}).status, 1);
        QCOMPARE(names_in(scratch.path()), Words{"cut.safetensors"});

        output_of({"restore", file, scratch / "x", "--skip", "b"});
        QCOMPARE(output_of({"cat", scratch / "x", "a", "--raw"}), std::string("12"));
    }

    void aFlippedBit()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        const auto file = file_starting_with(sample, "rank-00001");
        const std::size_t rows = read_file(file).find(std::string("\6\0\0\0\7\0\0\0\10\0\0\0", 12));
        flip_bit(file, rows);
        const std::string damaged = read_file(file);

        VERIFY_REFUSAL(run({"ls", sample, "--sha256"}), 2, file.filename(), "checksum");
        VERIFY_REFUSAL(run({"reshard", sample, scratch / "x", "--ranks", "3", "--json"}), 2, file.filename(),
                       "checksum");
        const Outcome verified = run({"verify", sample, "--json"});
        QCOMPARE(verified.status, 1);
        QVERIFY(verified.json().value("findings")[0]["path"].toString().startsWith("model/layers."));
        QCOMPARE(names_in(scratch.path()), Words{"sample"});
        QVERIFY(read_file(file) == damaged);
    }

    void damageThatStopsOpeningIsAFindingOfVerify()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        std::filesystem::resize_file(sample + "/manifest.json", 100);
        VERIFY_REFUSAL(run({"ls", sample}), 2, "manifest.json");
        const Outcome outcome = run({"verify", sample, "--json"});
        QCOMPARE(outcome.status, 1);
        QCOMPARE(outcome.json().value("ok"), QJsonValue(false));
        VERIFY_CONTAINS(outcome.out, "manifest.json");
    }

    void aPatternThatMatchesNothing()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        VERIFY_REFUSAL(run({"restore", sample, scratch / "x", "--skip", "optimiser"}), 2, "'optimiser'", "'optimizer'");
        VERIFY_REFUSAL(run({"ls", sample, "optimiser"}), 2, "'optimiser'", "'optimizer'");
        QCOMPARE(names_in(scratch.path()), Words{"sample"});
    }

    void aMeshThatDoesNotFit()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        const std::string target = scratch / "x";
        VERIFY_REFUSAL(run({"reshard", sample, target, "--mesh", "dp=0"}), 2, "dp");
        VERIFY_REFUSAL(run({"reshard", sample, target, "--mesh", "dp=2", "--shard", "model=tp"}), 2, "tp");
        VERIFY_REFUSAL(run({"reshard", sample, target, "--ranks", "3", "--cut", "exact", "--only", "*.2"}), 1,
                       "model/layers.2.w");
        const Outcome outcome = run({"reshard", sample, target, "--mesh", "a=2,b=2", "--json"});
        QCOMPARE(outcome.status, 1);
        QCOMPARE(outcome.leaf("model/layers.2.w")["verdict"].toString(), "conflict");
        QCOMPARE(outcome.json().value("problems")[0]["kind"].toString(), "conflict");
        QCOMPARE(names_in(scratch.path()), Words{"sample"});
    }

    void theSourceAsTheDestination()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        VERIFY_REFUSAL(run({"restore", sample, sample + "/", "--skip", "step", "--overwrite"}), 2, "source");
        QCOMPARE(output_of({"cat", sample, "step"}), std::string("900\n"));
    }

    void aRecipeOverAFileOfTheSource()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        VERIFY_REFUSAL(run({"restore", sample, scratch / "x", "--save-recipe", sample + "/manifest.json"}), 2,
                       "manifest.json");
        QCOMPARE(run({"verify", sample}).status, 0);
    }
};

SHARDSCOPE_SUITE(BadInputTest)

} // namespace
} // namespace shardscope::test

#include "bad_input_test.moc"
