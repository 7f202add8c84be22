#include "core/formats/codecs/zarr/array_writer.hpp"
#include "core/formats/memory_source.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_source.hpp"
#include "tests/formats/fixture_copy.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

SourcePtr to_orbax(const SourcePtr& source, const fs::path& destination, std::vector<std::string> words = {},
                   bool overwrite = false)
{
    words.insert(words.end(), {"--to", "orbax"});
    return run_recipe(source, destination, words, {.overwrite = overwrite, .verify = true});
}

std::string value_type(const SourcePtr& source, std::string_view path)
{
    return leaf_at(source, path).hints.at("orbax.value_type");
}

class OrbaxWriterTest : public QObject {
    Q_OBJECT

    const std::vector<std::byte> data_ = noise(96);
    const TensorType matrix_{DType::Float32, {4, 6}};

private slots:
    void aTreeComesBackAsOrbaxSavedIt()
    {
        for (const char* name : {"orbax/deep", "orbax/folders", "orbax/ocdbt", "orbax/ocdbt-zarr3", "orbax/v1"}) {
            const Fixture fixture(name);
            const Scratch scratch;
            const SourcePtr source = fixture.open();
            const SourcePtr written = to_orbax(source, scratch / "out");
            QCOMPARE(fixture.difference(*written, false), "");
            QCOMPARE(paths_in(written->checkpoint()), paths_in(source->checkpoint()));
            QCOMPARE(written->checkpoint().mesh.ranks(), source->checkpoint().mesh.ranks());
            QCOMPARE(metadata_at(written, "custom_metadata"), metadata_at(source, "custom_metadata"));
            for (const Leaf& leaf : source->checkpoint().leaves) {
                QVERIFY2(leaf_at(written, leaf.path).hints == leaf.hints, leaf.path.c_str());
                QVERIFY2(leaf.layout->is_listed() ||
                             leaf_at(written, leaf.path).layout->dimensions == leaf.layout->dimensions,
                         leaf.path.c_str());
            }
        }
    }

    void eachShardIsAChunk()
    {
        const Scratch scratch;
        const SourcePtr source = CheckpointBuilder().tensor("p/w", matrix_, data_).build();
        const SourcePtr written = to_orbax(source, scratch / "out", {"--mesh", "a=2,b=3", "--shard", "*=a,b"});
        QCOMPARE(join(names_in(scratch / "out/p.w"), " "), ".zarray 0.0 0.1 0.2 1.0 1.1 1.2");
        const std::string chunk = read_file(scratch / "out/p.w/1.2");
        QVERIFY(std::ranges::equal(bytes_of(chunk), slice_of(data_, matrix_, {{2, 4}, {2, 2}})));
        QCOMPARE(written->checkpoint().mesh.to_string(), "a=2,b=3");
        QCOMPARE(describe_layout(leaf_at(written, "p/w")), "a,b");
        // base64.urlsafe_b64encode(b"p.w")
        QVERIFY(read_file(scratch / "out/_sharding").find("cC53") == 2);
        QCOMPARE(describe_layout(
                     leaf_at(to_orbax(source, scratch / "nested", {"--mesh", "a=2,b=3", "--shard", "*=-,b+a"}), "p/w")),
                 "-,b+a");
    }

    void anUnnamedAxisGetsAName()
    {
        const Scratch scratch;
        const SourcePtr written =
            to_orbax(CheckpointBuilder(Mesh::unnamed(2)).tensor("w", matrix_, data_, layout_over({{""}})).build(),
                     scratch / "o");
        QCOMPARE(written->checkpoint().mesh.to_string(), "ranks=2");
        QCOMPARE(join(leaf_at(written, "w").layout->dimensions.at(0).axes, "+"), "ranks");
    }

    void aLargeShardIsCutIntoChunksThatTileIt()
    {
        QCOMPARE(describe(zarr::chunk_shape_for({DType::Float32, {4096, 4096}})), "[4096, 4096]");
        QCOMPARE(describe(zarr::chunk_shape_for({DType::Float32, {32768, 65536}})), "[256, 65536]");
        QCOMPARE(describe(zarr::chunk_shape_for({DType::Float32, {50021, 1024}})), "[50021, 256]");
    }

    void valuesAndPlaceholdersKeepTheirPlaces()
    {
        const Scratch scratch;
        const SourcePtr written = to_orbax(CheckpointBuilder()
                                               .node("list", {.container = ContainerKind::Tuple})
                                               .value("list/0", Bytes{"left out"})
                                               .tensor("list/1", matrix_, data_)
                                               .value("list/2", std::string("é\n"))
                                               .value("step", std::int64_t{-7})
                                               .value("rate", 0.25)
                                               .value("done", true)
                                               .value("hooks", EmptyContainer{ContainerKind::OrderedDict})
                                               .build(),
                                           scratch / "out", {"--skip", "list/1"});
        QCOMPARE(written->checkpoint().nodes.at("list").container, ContainerKind::List);
        QCOMPARE(value_type(written, "list/0"), "None");
        QCOMPARE(leaf_at(written, "list/1").kind, LeafKind::Placeholder);
        QVERIFY(leaf_at(written, "list/2").value == Value(std::string("é\n")));
        QCOMPARE(value_type(written, "step"), "scalar");
        QCOMPARE(values_of<std::int64_t>(*written, "step").at(0), -7);
        QCOMPARE(values_of<double>(*written, "rate").at(0), 0.25);
        QCOMPARE(describe(*leaf_at(written, "done").type), "bool[]");
        QCOMPARE(value_type(written, "hooks"), "Dict");
    }

    void whatJaxWouldNarrowOrBreakStaysWhole()
    {
        const Scratch scratch;
        const Leaf key{.path = "key",
                       .type = TensorType{DType::UInt32, {2}},
                       .hints = {{"orbax.value_type", "jax.Array"}, {"orbax.random_key_impl", "threefry2x32"}}};
        const SourcePtr written = to_orbax(CheckpointBuilder()
                                               .tensor("ids", {DType::Int64, {12}}, data_)
                                               .tensor("w", matrix_, data_)
                                               .leaf(key, std::span(data_).first(8))
                                               .build(),
                                           scratch / "out", {"--ranks", "2"});
        QCOMPARE(value_type(written, "ids"), "np.ndarray");
        QCOMPARE(value_type(written, "w"), "jax.Array");
        QCOMPARE(describe_layout(leaf_at(written, "key")), "replicated");
        QVERIFY(leaf_at(written, "key").hints == key.hints);
    }

    void whatOrbaxCouldNotRestoreIsRefused()
    {
        const Scratch scratch;
        VERIFY_ERROR(to_orbax(CheckpointBuilder().build(), scratch / "out"), ErrorKind::Usage, "empty tree");
        VERIFY_ERROR(to_orbax(CheckpointBuilder().tensor("checkpoint", matrix_, data_).build(), scratch / "out"),
                     ErrorKind::Conflict, "'checkpoint'", "reserves");
        QVERIFY(names_in(scratch.path()).empty());
    }

    void overwriteReplacesOnlyAPytree()
    {
        const Scratch scratch;
        const SourcePtr source = CheckpointBuilder().tensor("w", matrix_, data_).build();
        to_orbax(Fixture("orbax/ocdbt").open(), scratch / "out");
        QCOMPARE(paths_in(to_orbax(source, scratch / "out", {}, true)->checkpoint()), "w");
        for (const char* name : {"notes.txt", "w/notes.txt", "older/.zarray"}) {
            fs::create_directories((scratch / "out" / name).parent_path());
            write_file(scratch / "out" / name, "mine");
            VERIFY_ERROR(to_orbax(source, scratch / "out", {}, true), ErrorKind::Usage, name);
            QVERIFY(fs::remove(scratch / "out" / name));
        }
        const auto copy_of = [&](const char* fixture) {
            fs::remove_all(scratch / "copy");
            fs::copy(Fixture(fixture).open()->checkpoint().location, scratch / "copy", fs::copy_options::recursive);
            fs::remove(scratch / "copy/expected.json");
            return scratch / "copy";
        };
        for (const char* fixture : {"orbax/ocdbt", "orbax/folders-zarr3"}) {
            QCOMPARE(paths_in(to_orbax(source, copy_of(fixture), {}, true)->checkpoint()), "w");
        }
        VERIFY_ERROR(to_orbax(source, copy_of("orbax/items"), {}, true), ErrorKind::Usage, "one Orbax pytree");
    }
};

SHARDSCOPE_SUITE(OrbaxWriterTest)

} // namespace
} // namespace shardscope::test

#include "orbax_writer_test.moc"
