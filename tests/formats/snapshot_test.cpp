#include "tests/formats/fixture_copy.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr std::string_view manifest = ".snapshot_metadata";
constexpr std::string_view unbatched = "snapshot/yaml/snapshot";

SourcePtr open_edited(std::string_view from, std::string_view to)
{
    const FixtureCopy fixture(unbatched);
    fixture.replace(manifest, from, to);
    return fixture.open();
}

class SnapshotTest : public QObject {
    Q_OBJECT

private slots:
    void keepsOrderKeysAndContainers()
    {
        for (const std::string_view name : {unbatched, std::string_view("snapshot/batched/snapshot")}) {
            const SourcePtr source = FixtureCopy(name).open();
            const Checkpoint& checkpoint = source->checkpoint();
            QCOMPARE(paths_in(checkpoint, "model"), "model/weight model/a%2Fb%25 model/by_id/3"s);
            QVERIFY(checkpoint.nodes.at("model/by_id/3").key == Value(std::int64_t{3}));
            QCOMPARE(checkpoint.nodes.at("progress/seen").container, ContainerKind::List);
            QCOMPARE(checkpoint.nodes.at("progress/betas").container, ContainerKind::Tuple);
            QVERIFY(leaf_at(source, "progress/blob").value == Value(Bytes{"\0\xff"s}));
            QVERIFY(leaf_at(source, "progress/nothing").value == Value(EmptyContainer{ContainerKind::List}));
        }
    }

    void anyFileOpensTheWhole()
    {
        const FixtureCopy fixture(unbatched);
        for (const std::string_view file : {manifest, std::string_view("replicated/progress/betas")}) {
            QCOMPARE(open_checkpoint(fixture / file)->checkpoint().fingerprint,
                     fixture.open()->checkpoint().fingerprint);
        }
    }

    void aReplicatedTensorInChunksStaysReplicated()
    {
        const FixtureCopy fixture("snapshot/chunked/snapshot");
        const Scratch scratch;
        const SourcePtr result =
            run_recipe(fixture.open(), scratch / "out", {"--skip", "state/own", "--mesh", "dp=2,tp=2"});
        QCOMPARE(describe_layout(leaf_at(result, "state/shared")), "replicated"s);
    }

    void refusesAnUnfinishedSave()
    {
        const FixtureCopy fixture(unbatched);
        fs::remove(fixture / manifest);
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, "unfinished", ".snapshot_metadata is missing");
    }

    void refusesATruncatedManifest()
    {
        const FixtureCopy fixture("snapshot/batched/snapshot");
        fs::resize_file(fixture / manifest, 900);
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, ".snapshot_metadata", "not valid JSON");
        fs::resize_file(fixture / manifest, 0);
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, ".snapshot_metadata", "truncated");
    }

    void refusesWhatItCannotInterpret()
    {
        VERIFY_ERROR(open_edited("location: replicated", "location: /replicated"), ErrorKind::Corrupt, "not inside");
        VERIFY_ERROR(open_edited("world_size: 2", "world_size: 1"), ErrorKind::Corrupt, "none of its ranks");
        VERIFY_ERROR(open_edited("type: ShardedTensor", "type: Mosaic"), ErrorKind::Unsupported, "sparse/table");
        VERIFY_ERROR(open_edited("type: bool", "type: Mosaic"), ErrorKind::Unsupported, "progress/done", "Mosaic");
        VERIFY_ERROR(open_edited("'False'", "'No'"), ErrorKind::Corrupt, "progress/done", "not a valid bool");
        VERIFY_ERROR(open_edited("byte_range: null", "byte_range: [9, 1]"), ErrorKind::Corrupt, "not a range");
        VERIFY_ERROR(open_edited("world_size: 2", "a: &a 2\nworld_size: *a"), ErrorKind::Unsupported, "alias");
        VERIFY_ERROR(open_edited("world_size: 2", "world_size: [2"), ErrorKind::Corrupt, "not valid YAML");
    }

    void aMissingOrShortFileDamagesOnlyItsLeaf()
    {
        const FixtureCopy fixture(unbatched);
        fs::resize_file(fixture / "replicated/model/weight", 94);
        fs::remove(fixture / "replicated/progress/betas");
        const SourcePtr source = fixture.open();
        VERIFY_ERROR(source->read("model/weight"), ErrorKind::Corrupt, "94 bytes", "needs 96");
        VERIFY_ERROR(source->read("progress/betas"), ErrorKind::Corrupt, "is missing");
        QCOMPARE(values_of<std::int64_t>(*source, "sparse/table").back(), 73);
    }

    void aKeyWithoutAnEntryIsDamage()
    {
        const SourcePtr source = open_edited("0/model/weight:", "0/model/other:");
        QVERIFY(leaf_at(source, "model/weight").damage.find("no entry") != std::string::npos);
    }

    void aHoleIsDamage()
    {
        const SourcePtr source = open_edited("offsets:\n      - 2\n", "offsets:\n      - 3\n");
        QVERIFY(leaf_at(source, "sparse/table").damage.find("nothing holds [2:3, 0:2]") != std::string::npos);
    }
};

SHARDSCOPE_SUITE(SnapshotTest)

} // namespace
} // namespace shardscope::test

#include "snapshot_test.moc"
