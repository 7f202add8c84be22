#include "core/formats/memory_source.hpp"
#include "core/formats/safetensors/safetensors.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "tests/formats/fixture_copy.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

std::string listing(const fs::path& folder)
{
    return join(names_in(folder), " ");
}

/// The job's remarks, a line each.
std::string convert(const SourcePtr& source, const fs::path& destination, std::vector<std::string> words = {},
                    bool overwrite = false)
{
    words.insert(words.end(), {"--to", "safetensors"});
    const Plan plan = make_plan(source->checkpoint(), recipe_of(words));
    return join(run_job(plan, {source}, destination, {.overwrite = overwrite, .verify = true}).warnings, "\n");
}

class SafetensorsWriterTest : public QObject {
    Q_OBJECT

    const std::vector<std::byte> data_ = noise(16);

    [[nodiscard]] SourcePtr three_tensors() const
    {
        const TensorType type{DType::Float32, {4}};
        return CheckpointBuilder()
            .tensor("m/c", type, data_)
            .tensor("m/a", type, data_)
            .tensor("b", type, data_)
            .build();
    }

    /// A folder with weights.safetensors and these files, each of which holds its own name.
    [[nodiscard]] SourcePtr model_with(const fs::path& folder, const std::vector<std::string>& names) const
    {
        convert(three_tensors(), folder / "weights.safetensors");
        for (const std::string& name : names) {
            write_file(folder / name, name);
        }
        return open_checkpoint(folder / "weights.safetensors");
    }

private slots:
    void everyDTypeHoldsWhatTheLibrarySaved()
    {
        for (const char* name : {"safetensors/dtypes", "safetensors/sharded"}) {
            const Fixture fixture(name);
            const Scratch scratch;
            convert(fixture.open(), scratch / "one.safetensors");
            convert(fixture.open(), scratch / "many", {"--max-shard-size", "100"});
            for (const char* result : {"one.safetensors", "many"}) {
                const SourcePtr written = open_checkpoint(scratch / result);
                QCOMPARE(fixture.difference(*written, false), "");
                QCOMPARE(paths_in(written->checkpoint()), paths_in(fixture.open()->checkpoint()));
                QVERIFY(written->check_files().empty());
            }
        }
    }

    void theHeaderIsPaddedAndWiderTypesComeFirst()
    {
        const Scratch scratch;
        convert(CheckpointBuilder()
                    .tensor("a/x", {DType::UInt8, {3}}, std::span(data_).first(3))
                    .tensor("b", {DType::Int64, {}}, std::span(data_).last(8))
                    .metadata("step", std::int64_t{7})
                    .metadata("DCP_SHARDING_INFO", std::string("{}"))
                    .build(),
                scratch / "m.safetensors");
        std::string header = R"({"__metadata__":{"step":"7","format":"pt"},)"
                             R"("a.x":{"dtype":"U8","shape":[3],"data_offsets":[8,11]},)"
                             R"("b":{"dtype":"I64","shape":[],"data_offsets":[0,8]}})";
        header.resize(152, ' ');
        const std::string data(reinterpret_cast<const char*>(data_.data()), data_.size());
        QCOMPARE(to_hex(read_file(scratch / "m.safetensors")),
                 "9800000000000000" + to_hex(header + data.substr(8) + data.substr(0, 3)));
    }

    void theSourceKeepsItsOwnFormatWord()
    {
        const Scratch scratch;
        convert(CheckpointBuilder().metadata("format", std::string("flax")).build(), scratch / "m.safetensors");
        QCOMPARE(metadata_at(open_checkpoint(scratch / "m.safetensors"), "format"), R"("flax")");
    }

    void nibblesArePackedFromRunsThatSplitAByte()
    {
        const Scratch scratch;
        Checkpoint target;
        target.leaves.push_back({.path = "w", .type = TensorType{DType::Float4E2M1Fn, {10}}});
        const WriterContext alone{.poll = [] {},
                                  .share = {.claim = [](auto files) { return std::vector(files.size(), true); }}};
        const auto writer = safetensors::create_writer(target, scratch / "m.safetensors", alone);
        const std::vector<std::uint8_t> elements{1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
        for (const auto& [begin, size] : {std::pair(3, 4), {8, 1}, {0, 3}, {9, 1}, {7, 1}}) {
            writer->write(0, 0, begin, view_of(elements).subspan(begin, size));
        }
        writer->finish();
        QVERIFY(to_hex(read_file(scratch / "m.safetensors")).ends_with("21436587a9"));
        QVERIFY(values_of<std::uint8_t>(*open_checkpoint(scratch / "m.safetensors"), "w") == elements);
    }

    void aLongRunOfNibblesSurvives()
    {
        const Scratch scratch;
        std::vector<std::byte> elements = noise(300'002);
        std::ranges::for_each(elements, [](std::byte& element) { element &= std::byte{15}; });
        convert(CheckpointBuilder().tensor("w", {DType::Float4E2M1Fn, {300'002}}, elements).build(), scratch / "m");
        QVERIFY(open_checkpoint(scratch / "m")->read("w") == elements);
    }

    void shardsBeginOnlyPastTheLimit()
    {
        const Scratch scratch;
        convert(three_tensors(), scratch / "fits", {"--max-shard-size", "48"});
        QCOMPARE(listing(scratch / "fits"), "model.safetensors");
        convert(three_tensors(), scratch / "two", {"--max-shard-size", "47"});
        QCOMPARE(listing(scratch / "two"),
                 "model-00001-of-00002.safetensors model-00002-of-00002.safetensors model.safetensors.index.json");
        QCOMPARE(paths_in(open_checkpoint(scratch / "two/model-00001-of-00002.safetensors")->checkpoint(), "m"),
                 "m.c m.a");
        QVERIFY(read_file(scratch / "two/model.safetensors.index.json").find(R"("total_size": 48)") !=
                std::string::npos);
        convert(three_tensors(), scratch / "each", {"--max-shard-size", "1"});
        QCOMPARE(names_in(scratch / "each").size(), 4U);
        VERIFY_ERROR(convert(three_tensors(), scratch / "m.safetensors", {"--max-shard-size", "1GB"}), ErrorKind::Usage,
                     "--max-shard-size", "one file");
    }

    void onlyConfigAndTokenizerFilesAreCarried()
    {
        const Scratch scratch;
        const SourcePtr source =
            model_with(scratch / "in", {"config.json", "tokenizer.model", "preprocessor_config.json", "optimizer.pt",
                                        "trainer_state.json", "pytorch_model.bin", "._source.spm", "blob"});
        fs::create_symlink("blob", scratch / "in/merges.txt");
        fs::create_symlink("gone", scratch / "in/vocab.json");
        QVERIFY(convert(source, scratch / "out")
                    .ends_with("/in: config.json, merges.txt, preprocessor_config.json, tokenizer.model"));
        QCOMPARE(listing(scratch / "out"),
                 "config.json merges.txt model.safetensors preprocessor_config.json tokenizer.model");
        QVERIFY(!fs::is_symlink(scratch / "out/merges.txt"));
        QCOMPARE(read_file(scratch / "out/merges.txt"), "blob");
        QVERIFY(convert(source, scratch / "one.safetensors").starts_with("left behind in"));
    }

    void onlyAStepOrADcpFolderLooksInItsParent()
    {
        const Scratch scratch;
        write_file(scratch / "config.json", "{}");
        convert(model_with(scratch / "checkpoint-500", {}), scratch / "a");
        QCOMPARE(listing(scratch / "a"), "config.json model.safetensors");
        convert(model_with(scratch / "other", {}), scratch / "b");
        QCOMPARE(listing(scratch / "b"), "model.safetensors");
        convert(model_with(scratch / "checkpoint-600", {"vocab.txt"}), scratch / "c");
        QCOMPARE(listing(scratch / "c"), "model.safetensors vocab.txt");

        const Fixture dcp("dcp/mesh");
        fs::copy(dcp.open()->checkpoint().location, scratch / "sharded", fs::copy_options::recursive);
        convert(open_checkpoint(scratch / "sharded"), scratch / "d");
        QCOMPARE(listing(scratch / "d"), "config.json model.safetensors");
    }

    void theConfigFollowsACastOfEveryFloat()
    {
        const auto config = [](const std::string& dtype) {
            return QString(
                       R"({"limit": [0, Infinity], "name": "dtype", "torch_dtype" : "%1", "other": {"dtype": "float32"},)"
                       R"( "text_config": {"dtype": "%1"}, "quantization_config": {"dtype": "float32"}, "dtype": null})")
                .arg(dtype.c_str())
                .toStdString();
        };
        const Scratch scratch;
        const SourcePtr source = model_with(scratch / "in", {});
        write_file(scratch / "in/config.json", config("float32"));
        QVERIFY(convert(source, scratch / "all", {"--cast", "*=bfloat16"}).find("as bfloat16") != std::string::npos);
        QCOMPARE(read_file(scratch / "all/config.json"), config("bfloat16"));
        QVERIFY(convert(source, scratch / "some", {"--cast", "m=bfloat16"}).find("dtype") == std::string::npos);
        QCOMPARE(read_file(scratch / "some/config.json"), config("float32"));
        QCOMPARE(read_file(scratch / "in/config.json"), config("float32"));
    }

    void overwriteReplacesOnlyWhatAJobWrites()
    {
        const Scratch scratch;
        const SourcePtr source = model_with(scratch / "in", {"config.json"});
        convert(source, scratch / "out", {"--max-shard-size", "16"});
        convert(source, scratch / "out", {}, true);
        QCOMPARE(listing(scratch / "out"), "config.json model.safetensors");
        for (const char* name : {"README.md", "model-old.safetensors", "model-a-of-b.safetensors"}) {
            write_file(scratch / "out" / name, "mine");
            VERIFY_ERROR(convert(source, scratch / "out", {}, true), ErrorKind::Usage, name);
            QVERIFY(fs::remove(scratch / "out" / name));
        }
        fs::remove(scratch / "out/model.safetensors");
        VERIFY_ERROR(convert(source, scratch / "out", {}, true), ErrorKind::Usage, "not a safetensors checkpoint");

        convert(source, scratch / "m.safetensors");
        convert(source, scratch / "m.safetensors", {"--only", "b"}, true);
        QCOMPARE(paths_in(open_checkpoint(scratch / "m.safetensors")->checkpoint()), "b");
        fs::rename(scratch / "m.safetensors", scratch / "plain");
        VERIFY_ERROR(convert(source, scratch / "plain", {}, true), ErrorKind::Usage, "it is a file");
        write_file(scratch / "notes.safetensors", "these are my notes");
        VERIFY_ERROR(convert(source, scratch / "notes.safetensors", {}, true), ErrorKind::Usage, "not a safetensors");
    }
};

SHARDSCOPE_SUITE(SafetensorsWriterTest)

} // namespace
} // namespace shardscope::test

#include "safetensors_writer_test.moc"
