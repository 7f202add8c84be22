#include "tests/formats/fixture_copy.hpp"
#include "tests/support/suite.hpp"

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr std::string_view stage_1 = "deepspeed/stage1/run/global_step2";
constexpr std::string_view stage_2 = "deepspeed/stage2/run/global_step2";
constexpr std::string_view stage_3 = "deepspeed/stage3_bf16/run/global_step2";
constexpr std::string_view model_file = "mp_rank_00_model_states.pt";

std::string optimizer_file(int rank, const std::string& prefix = {})
{
    return prefix + "zero_pp_rank_" + std::to_string(rank) + "_mp_rank_00_optim_states.pt";
}

fs::path fixture_file(std::string_view folder, std::string_view name)
{
    return project_file("tests/fixtures") / folder / name;
}

/// As "rank:box rank:box".
std::string shards_at(const SourcePtr& source, std::string_view path)
{
    std::string text;
    for (const Shard& shard : shards_of(leaf_at(source, path), source->checkpoint().mesh)) {
        text += (text.empty() ? "" : " ") + std::to_string(shard.rank) + ":" + describe(shard.box);
    }
    return text;
}

class DeepspeedTest : public QObject {
    Q_OBJECT

private slots:
    void keepsOrderTiesAndContainers()
    {
        for (const auto& [name, stage] : {std::pair{stage_1, "1"s}, {stage_2, "2"s}, {stage_3, "3"s}}) {
            const FixtureCopy fixture(name);
            const SourcePtr source = fixture.open();
            QCOMPARE(metadata_at(source, "zero_stage"), stage);
            QCOMPARE(paths_in(source->checkpoint(), "model"),
                     "model/gain model/mix model/shift model/seen model/embed.weight model/up.weight model/up.bias "
                     "model/down.weight model/down.bias model/head.weight"s);
            QCOMPARE(leaf_at(source, "model/head.weight").tied_to.value_or(""), "model/embed.weight"s);
            QVERIFY(!leaf_at(source, "optimizer/state/up.weight/step").tied_to);
        }
        const SourcePtr source = FixtureCopy(stage_3).open();
        QCOMPARE(source->checkpoint().nodes.at("optimizer/param_groups/0/params").container, ContainerKind::List);
        QCOMPARE(source->checkpoint().nodes.at("optimizer/param_groups/0/betas").container, ContainerKind::Tuple);
    }

    void flatRangesAreListedShards()
    {
        // 50 + 55 + 35 elements are padded to 144, so each rank has 48, and the embedding's are 50 to 105.
        QCOMPARE(shards_at(FixtureCopy(stage_1).open(), "model/embed.weight"),
                 "1:[0:9, 0:5] 1:[9:10, 0:1] 2:[9:10, 1:5] 2:[10:11, 0:5]"s);
        // Each rank has 12 of the 35 elements.
        QCOMPARE(shards_at(FixtureCopy(stage_3).open(), "optimizer/state/up.weight/exp_avg"),
                 "0:[0:2, 0:5] 0:[2:3, 0:2] 1:[2:3, 2:5] 1:[3:4, 0:5] 1:[4:5, 0:4] 2:[4:5, 4:5] 2:[5:7, 0:5]"s);
    }

    void anyOfItsFilesOpensTheWhole()
    {
        const FixtureCopy run("deepspeed/stage3_bf16/run");
        const SourcePtr whole = run.open("global_step2");
        std::vector<fs::path> paths{run.path(), run / "latest"};
        std::ranges::copy(fs::directory_iterator(run / "global_step2"), std::back_inserter(paths));
        for (const fs::path& path : paths) {
            const SourcePtr source = open_checkpoint(path);
            QCOMPARE(source->checkpoint().fingerprint, whole->checkpoint().fingerprint);
            QCOMPARE(source->checkpoint().location, whole->checkpoint().location);
            QCOMPARE(source->checkpoint().notes.size(), 1U);
        }
    }

    void latestChoosesTheTag()
    {
        const FixtureCopy run("deepspeed/stage1/run");
        fs::copy(fixture_file(stage_3, ""), run / "best");
        write_file(run / "latest", "best\r\n");
        QCOMPARE(metadata_at(run.open(), "zero_stage"), "3"s);
        write_file(run / "latest", "gone");
        VERIFY_ERROR(run.open("latest"), ErrorKind::NotFound, "gone", "missing");
    }

    void aFileByItselfIsATorchFile()
    {
        const Scratch scratch;
        fs::copy(fixture_file(stage_2, optimizer_file(1)), scratch.path());
        QCOMPARE(open_checkpoint(scratch / optimizer_file(1))->checkpoint().format, "torch"s);
    }

    void rejectsAMissingFile()
    {
        for (const std::string_view name : {stage_2, stage_3}) {
            for (const std::string& file : names_in(fixture_file(name, ""))) {
                const FixtureCopy fixture(name);
                fs::remove(fixture / file);
                VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, file, "missing");
            }
        }
    }

    void rejectsFilesLeftFromAnotherSave()
    {
        for (const std::string& stale : {optimizer_file(3), optimizer_file(0, "bf16_")}) {
            const FixtureCopy fixture(stage_2);
            fs::copy(fixture / optimizer_file(0), fixture / stale);
            VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, stale, "save", "away");
        }
    }

    void rejectsARankOfAnotherStage()
    {
        const FixtureCopy fixture(stage_2);
        write_file(fixture / optimizer_file(1), read_file(fixture_file(stage_1, optimizer_file(1))));
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, optimizer_file(1), "stage 1", "stage 2");
    }

    void rejectsPartitionsThatDoNotFitTheParameters()
    {
        const FixtureCopy fixture(stage_1);
        write_file(fixture / optimizer_file(1), read_file(fixture / optimizer_file(2)));
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, "group 0", "140 elements", "hold 136");
    }

    void rejectsRanksOutOfOrder()
    {
        const FixtureCopy fixture(stage_1);
        write_file(fixture / optimizer_file(1), read_file(fixture_file(stage_1, optimizer_file(2))));
        write_file(fixture / optimizer_file(2), read_file(fixture_file(stage_1, optimizer_file(1))));
        VERIFY_ERROR(fixture.open(), ErrorKind::Corrupt, "out of order");
    }

    void rejectsOtherParallelismByName()
    {
        for (const auto& [name, kind] : {std::pair{"mp_rank_01_model_states.pt", "model-parallel"},
                                         {"zero_pp_rank_0_mp_rank_01_optim_states.pt", "model-parallel"},
                                         {"layer_01-model_00-model_states.pt", "pipeline-parallel"},
                                         {"layer_01-model_states.pt", "pipeline-parallel"},
                                         {"layer_0_expert_1_mp_rank_00_model_states.pt", "expert-parallel"},
                                         {"expp_rank_0_mp_rank_00_optim_states.pt", "expert-parallel"},
                                         {"offloaded_tensors", "NVMe"}}) {
            const FixtureCopy fixture(stage_2);
            fs::copy(fixture / model_file, fixture / name);
            const std::string_view sign = name;
            const std::string_view word = kind;
            VERIFY_ERROR(fixture.open(), ErrorKind::Unsupported, sign, word);
            VERIFY_ERROR(fixture.open(model_file), ErrorKind::Unsupported, sign, word);
        }
    }

    void aFlippedBitInAPartitionFailsItsChecksum()
    {
        const FixtureCopy fixture(stage_3);
        const auto bytes = fixture.open()->read("model/up.weight", Box{{3, 0}, {1, 5}});
        const fs::path file = fixture / optimizer_file(1, "bf16_");
        const std::size_t at =
            read_file(file).find(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
        QVERIFY(at != std::string::npos);
        flip_bit(file, at);
        VERIFY_ERROR(fixture.open()->read("model/up.weight"), ErrorKind::Corrupt, optimizer_file(1), "up.weight");
    }
};

SHARDSCOPE_SUITE(DeepspeedTest)

} // namespace
} // namespace shardscope::test

#include "deepspeed_test.moc"
