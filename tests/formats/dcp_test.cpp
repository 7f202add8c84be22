#include "core/formats/dcp/dcp.hpp"
#include "core/formats/open.hpp"
#include "tests/formats/fixture_copy.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr std::string_view first_shard = "shard-00001-model-00001-of-00002.safetensors";

class DcpTest : public QObject {
    Q_OBJECT

private slots:
    void keepsOrderListsAndItems()
    {
        const SourcePtr source = FixtureCopy("dcp/nested/ckpt").open();
        const Checkpoint& checkpoint = source->checkpoint();
        QCOMPARE(paths_in(checkpoint),
                 "model/a.b model/c%2Fd model/none history/0/loss history/1/epoch by_id/3 pair/0 pair/1 name"s);
        QCOMPARE(checkpoint.nodes.at("history").container, ContainerKind::List);
        QCOMPARE(checkpoint.nodes.at("pair").container, ContainerKind::Tuple);
        QVERIFY(checkpoint.nodes.at("pair").hints.contains(dcp::item_hint));
        QVERIFY(!checkpoint.nodes.at("history").hints.contains(dcp::item_hint));
    }

    void givesShardsTheirRanksAndReplicatesTheRest()
    {
        const SourcePtr source = FixtureCopy("dcp/mesh/ckpt").open();
        const std::vector<Shard> table{{0, {{2, 0}, {4, 2}}}, {1, {{0, 0}, {2, 2}}}, {1, {{6, 0}, {1, 2}}}};
        QVERIFY(leaf_at(source, "model/table").layout->listed == table);
        QVERIFY(leaf_at(source, "model/bias").layout == replicated_layout());
    }

    void anyFileOpensTheWhole()
    {
        for (const auto& [name, file] : {std::pair<std::string_view, std::string_view>{"dcp/mesh/ckpt", ".metadata"},
                                         {"dcp/mesh/ckpt", "__2_0.distcp"},
                                         {"dcp/per-rank/ckpt", "__1.metadata"},
                                         {"dcp/safetensors/ckpt", first_shard}}) {
            const FixtureCopy fixture(name);
            const SourcePtr source = open_checkpoint(fixture / file);
            QCOMPARE(source->checkpoint().fingerprint, fixture.open()->checkpoint().fingerprint);
            QCOMPARE(source->checkpoint().location, fixture.path().string());
        }
    }

    void refusesAnUnfinishedSave()
    {
        const FixtureCopy fixture("dcp/mesh/ckpt");
        fs::rename(fixture / ".metadata", fixture / ".metadata.tmp");
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, "unfinished", ".metadata is missing");
        VERIFY_ERROR(open_checkpoint(fixture / "__0_0.distcp"), ErrorKind::Corrupt, "unfinished");
        VERIFY_ERROR(open_checkpoint(fixture / ".metadata.tmp"), ErrorKind::Corrupt, "unfinished");
    }

    void refusesASaveThatOneRankDidNotFinish()
    {
        const FixtureCopy fixture("dcp/per-rank/ckpt");
        fs::remove(fixture / "__1.metadata");
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, "unfinished", "__1.metadata is missing");
    }

    void refusesTruncatedMetadata()
    {
        const FixtureCopy fixture("dcp/mesh/ckpt");
        for (const int size : {500, 0}) {
            fs::resize_file(fixture / ".metadata", size);
            VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, ".metadata", "truncated");
        }
    }

    void refusesAFileOutsideTheFolder()
    {
        const FixtureCopy fixture("dcp/flat/ckpt");
        fixture.replace(".metadata", "__0_0.distcp", "../_0.distcp");
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, "../_0.distcp", "not inside");
    }

    void refusesAnUnknownTransform()
    {
        const FixtureCopy fixture("dcp/zstd/ckpt");
        fixture.replace(".metadata", "stream.zstd/1", "stream.zstd/2");
        VERIFY_ERROR(fixture.open(), ErrorKind::Unsupported, "stream.zstd/2");
    }

    void refusesAnUnknownKindOfEntry()
    {
        const FixtureCopy fixture("dcp/flat/ckpt");
        fixture.replace(".metadata", "BytesStorageMetadata", "OtherStorageMetadata");
        VERIFY_ERROR(fixture.open(), ErrorKind::Unsupported, "'trainer'", "OtherStorageMetadata");
    }

    void aMissingOrShortFileDamagesOnlyWhatIsInIt()
    {
        const FixtureCopy fixture("dcp/mesh/ckpt");
        fs::resize_file(fixture / "__3_0.distcp", 10);
        QVERIFY(leaf_at(fixture.open(), "model/grid").damage.find("__3_0.distcp is truncated") != std::string::npos);
        fs::remove(fixture / "__3_0.distcp");
        const SourcePtr source = fixture.open();
        VERIFY_ERROR(source->read("model/grid"), ErrorKind::Corrupt, "__3_0.distcp is missing");
        QCOMPARE(values_of<std::int64_t>(*source, "model/table").back(), 73);
    }

    void holesAndOverlapsAreDamage()
    {
        // The table's middle piece has the shape (4, 2).
        for (const auto& [rows, words] :
             {std::pair{"K\x03K\x02\x86", "nothing holds [5:6, 0:2]"}, {"K\x05K\x02\x86", "overlap"}}) {
            const FixtureCopy fixture("dcp/mesh/ckpt");
            fixture.replace(".metadata", "K\x04K\x02\x86", rows);
            VERIFY_ERROR(fixture.open()->read("model/table"), ErrorKind::Corrupt, "model/table", words);
        }
    }

    void aPieceOfAnotherDtypeIsNotMisread()
    {
        const FixtureCopy fixture("dcp/flat/ckpt");
        fixture.replace(".metadata", "float32", "float16");
        VERIFY_ERROR(fixture.open()->read("block.0.bias"), ErrorKind::Corrupt, "float32[4]", "float16[4]");
    }

    void anUnknownDtypeDamagesItsTensor()
    {
        const FixtureCopy fixture("dcp/flat/ckpt");
        fixture.replace(".metadata", "float32", "float33");
        QCOMPARE(leaf_at(fixture.open(), "block.0.bias").damage, "its dtype torch.float33 is not supported"s);
    }

    void aLostFirstSafetensorsPieceIsAHole()
    {
        const FixtureCopy fixture("dcp/safetensors/ckpt");
        fs::remove(fixture / first_shard);
        VERIFY_ERROR(fixture.open()->read("grid"), ErrorKind::Corrupt, "nothing holds [0:3, 0:6]");
    }

    void refusesSafetensorsPiecesWithoutOffsets()
    {
        const FixtureCopy fixture("dcp/safetensors/ckpt");
        fixture.replace("shard-00002-model-00001-of-00002.safetensors", "DCP_SHARDING_INFO", "DCP_SHARDING_NONE");
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, "shard-00002", "lacks DCP_SHARDING_INFO");
    }

    void refusesSafetensorsOfTwoSaves()
    {
        const FixtureCopy fixture("dcp/safetensors/ckpt");
        fs::copy(fixture / first_shard, fixture / "shard-00001-model-00001-of-00003.safetensors");
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, "two saves");
    }
};

SHARDSCOPE_SUITE(DcpTest)

} // namespace
} // namespace shardscope::test

#include "dcp_test.moc"
