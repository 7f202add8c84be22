#include "core/formats/codecs/pickle/from_json.hpp"
#include "core/formats/codecs/zip_writer.hpp"
#include "core/formats/memory_source.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/files.hpp"
#include "tests/formats/fixture_copy.hpp"
#include "tests/support/letter_files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

using namespace std::string_literals;

Leaf letters(std::string path, Shape shape)
{
    return {.path = std::move(path), .type = TensorType{DType::UInt8, std::move(shape)}};
}

SourcePtr one_tensor()
{
    return CheckpointBuilder().leaf(letters("w", {4}), bytes_of("abcd")).build();
}

SourcePtr tied_pair(std::string_view second_elements)
{
    Leaf second = letters("b", {4});
    second.tied_to = "a";
    return CheckpointBuilder()
        .leaf(letters("a", {4}), bytes_of("abcd"))
        .leaf(second, bytes_of(second_elements))
        .build();
}

std::string pickled(std::string_view json)
{
    pickle::Emitter out;
    out.take();
    pickle::emit_tagged_json(out, json);
    return out.take();
}

std::string content_of(const ZipArchive& zip, std::string_view name)
{
    return read_all(*zip.open(*zip.find(name)), 100);
}

class TorchWritersTest : public QObject {
    Q_OBJECT

private slots:
    void fixturesComeBackAsTheirFrameworkListsThem_data()
    {
        QTest::addColumn<QString>("name");
        QTest::addColumn<QString>("format");
        for (const std::string& name : Fixture::names()) {
            const bool is_torch = name.starts_with("torch/") || (name.starts_with("dcp/") && name != "dcp/per-rank");
            for (const char* format : {"torch", "dcp"}) {
                if (is_torch) {
                    QTest::addRow("%s to %s", name.c_str(), format) << QString::fromStdString(name) << format;
                }
            }
        }
        QTest::addRow("npz") << "numpy/npy" << "npz";
    }

    void fixturesComeBackAsTheirFrameworkListsThem()
    {
        QFETCH(QString, name);
        QFETCH(QString, format);
        const Fixture fixture(name.toStdString());
        const Scratch scratch;
        std::vector<std::string> words{"--to", format.toStdString()};
        if (format == "dcp") {
            words.insert(words.end(), {"--ranks", "3"});
        }
        const SourcePtr written = run_recipe(fixture.open(), scratch / "out", words, {.verify = true});
        QCOMPARE(written->checkpoint().format, format.toStdString());
        QCOMPARE(fixture.difference(*written, false), std::string());
    }

    void keepsTheTreeOfATrainingCheckpoint()
    {
        const Scratch scratch;
        const SourcePtr source = Fixture("torch/training").open();
        const SourcePtr written = run_recipe(source, scratch / "out", {"--to", "torch"});
        QCOMPARE(paths_in(written->checkpoint()), paths_in(source->checkpoint()));
        QVERIFY(written->checkpoint().nodes == source->checkpoint().nodes);
    }

    void joinsTheFusedBoxesOfARank()
    {
        const Scratch scratch;
        const SourcePtr source = CheckpointBuilder().leaf(letters("w", {2, 6}), bytes_of("abcdefghijkl")).build();
        run_recipe(source, scratch / "out",
                   {"--to", "torch", "--mesh", "dp=2,tp=2", "--shard", "w=-,tp", "--fused", "w=1:4,2"},
                   {.verify = true});
        for (const auto& [rank, expected] : {std::pair{"0", "abeghk"}, {"1", "cdfijl"}, {"3", "cdfijl"}}) {
            std::filesystem::rename(scratch / ("out/consolidated.0"s + rank + ".pth"), scratch / "part.pt");
            QCOMPARE(letters_of(*open_checkpoint(scratch / "part.pt"), "w"), std::string(expected));
        }
    }

    void keepsPerRankStateInItsOwnFile()
    {
        const Scratch scratch;
        Leaf own = letters("rng", {2});
        own.rank = 1;
        const SourcePtr source = CheckpointBuilder(Mesh::parse("2"))
                                     .leaf(own, bytes_of("xy"))
                                     .leaf(letters("w", {2}), bytes_of("ab"))
                                     .build();
        const SourcePtr written = run_recipe(
            source, scratch / "out", {"--to", "torch", "--ranks", "2", "--per-rank", "rng=keep"}, {.verify = true});
        QCOMPARE(leaf_at(written, "rng").rank, std::optional(1));
        QCOMPARE(letters_of(*written, "rng"), "xy"s);
    }

    void storesTiedTensorsOnce()
    {
        const Scratch scratch;
        const SourcePtr written = run_recipe(tied_pair("abcd"), scratch / "out", {"--to", "torch"});
        QCOMPARE(leaf_at(written, "b").tied_to, std::optional("a"s));
    }

    void rejectsATieBetweenDifferentValues()
    {
        const Scratch scratch;
        VERIFY_ERROR(run_recipe(tied_pair("abce"), scratch / "out", {"--to", "torch"}), ErrorKind::Conflict, "'b'",
                     "values differ");
        QVERIFY(names_in(scratch.path()).empty());
    }

    void keepsIndicesAfterAPlaceholder()
    {
        const Scratch scratch;
        const SourcePtr source = CheckpointBuilder()
                                     .node("list", {.container = ContainerKind::List})
                                     .placeholder("list/0")
                                     .value("list/1", true)
                                     .placeholder("gone")
                                     .build();
        const SourcePtr written = run_recipe(source, scratch / "out", {"--to", "torch"});
        QCOMPARE(paths_in(written->checkpoint()), "list/0 list/1"s);
        QVERIFY(leaf_at(written, "list/0").value == Value());
    }

    void namesNoClassThatNoPickleNamed()
    {
        const Scratch scratch;
        const SourcePtr source = CheckpointBuilder()
                                     .node("state", {.container = ContainerKind::Object, .class_name = "optax.State"})
                                     .value("state/count", true)
                                     .build();
        run_recipe(source, scratch / "out", {"--to", "torch"});
        QCOMPARE(read_file(scratch / "out").find("optax"), std::string::npos);
    }

    void rejectsANameThatHoldsOpcodes()
    {
        const Scratch scratch;
        const Leaf leaf{
            .path = "f", .kind = LeafKind::Value, .value = "a\nb\n)Rc.d"s, .hints = {{"python.type", "global"}}};
        VERIFY_ERROR(run_recipe(CheckpointBuilder().leaf(leaf).build(), scratch / "out", {"--to", "torch"}),
                     ErrorKind::Corrupt, "'f'", "not the name of a Python class");
    }

    void rejectsOpaqueBytesThatAreNotAsListed()
    {
        const Scratch scratch;
        const std::string bytes = "{\"storage\":\"torch.ByteStorage\",\"size_bytes\":3}\nab";
        Leaf leaf = letters("s", {std::ssize(bytes)});
        leaf.kind = LeafKind::Opaque;
        leaf.hints["python.type"] = "tensor";
        VERIFY_ERROR(
            run_recipe(CheckpointBuilder().leaf(leaf, bytes_of(bytes)).build(), scratch / "out", {"--to", "torch"}),
            ErrorKind::Corrupt, "'s'", "not the storages");
    }

    void rejectsDcpItemsOfOneName()
    {
        const Scratch scratch;
        const SourcePtr source = CheckpointBuilder()
                                     .node("a.b", {.container = ContainerKind::Tuple})
                                     .value("a.b/0", true)
                                     .value("a/b", true)
                                     .build();
        VERIFY_ERROR(run_recipe(source, scratch / "out", {"--to", "dcp"}), ErrorKind::Conflict, "both be stored as");
    }

    void overwritesOnlyItsOwnFormat()
    {
        const Scratch scratch;
        const std::vector<std::string> formats{"torch", "dcp", "npz"};
        for (const std::string& present : formats) {
            run_recipe(one_tensor(), scratch / present, {"--to", present});
            for (const std::string& format : formats) {
                const auto overwrite = [&] {
                    return run_recipe(tied_pair("abcd"), scratch / present, {"--to", format}, {.overwrite = true});
                };
                if (format == present) {
                    QCOMPARE(paths_in(overwrite()->checkpoint()), "a b"s);
                } else {
                    VERIFY_ERROR(overwrite(), ErrorKind::Usage, present);
                }
            }
        }
        write_file(scratch / "dcp/notes.txt", "mine");
        VERIFY_ERROR(run_recipe(one_tensor(), scratch / "dcp", {"--to", "dcp"}, {.overwrite = true}), ErrorKind::Usage,
                     "notes.txt");
    }

    /// The expected bytes are those of Python's pickle.dumps.
    void spellsLongIntegersAsPythonDoes()
    {
        QCOMPARE(pickled("9223372036854775808"), "\x8a\x09\0\0\0\0\0\0\0\x80\0"s);
        QCOMPARE(pickled("-9223372036854775809"), "\x8a\x09\xff\xff\xff\xff\xff\xff\xff\x7f\xff"s);
        QCOMPARE(pickled("-2361183241434822606848"), "\x8a\x09\0\0\0\0\0\0\0\0\x80"s);
        VERIFY_ERROR(pickled("{\"dict\":[1]}"), ErrorKind::Corrupt, "no value");
    }

    void zipTakesBytesInAnyOrderAtAnOffset()
    {
        const Scratch scratch;
        ZipWriter writer(std::make_shared<ZipLayout>(std::vector<ZipLayout::Member>{{"digits", {{"12", 5}, {"89"}}}}),
                         7);
        const OutputFile file(scratch / "zip", 0);
        writer.write(file, 0, 0, 3, bytes_of("67"));
        writer.write(file, 0, 0, 0, bytes_of("345"));
        writer.finish(file);
        const ZipArchive zip(byte_range(open_input(scratch / "zip"), 7, writer.size_bytes()));
        QCOMPARE(content_of(zip, "digits"), "123456789"s);
        QCOMPARE(zip.members().front().crc, 0xCBF43926U); // The check value of CRC-32.
        QCOMPARE(zip.data_offset_bytes(zip.members().front()), std::uint64_t{64});
    }

    void zipPassesFourGibibytesAnd65535Members()
    {
        const Scratch scratch;
        constexpr std::uint64_t hole_bytes = std::uint64_t{5} << 30U;
        // The hole is never written, so the file stays sparse.
        std::vector<ZipLayout::Member> members{{"large", {{.hole_bytes = hole_bytes}}}};
        members.resize(66'000);
        for (std::size_t i = 1; i < members.size(); ++i) {
            members[i] = {std::to_string(i), {{.known = "x" + std::to_string(i)}}};
        }
        ZipWriter writer(std::make_shared<ZipLayout>(std::move(members)));
        writer.finish(OutputFile(scratch / "zip", 0));
        QCOMPARE(std::filesystem::file_size(scratch / "zip"), writer.size_bytes());
        const ZipArchive zip(open_input(scratch / "zip"));
        QCOMPARE(zip.members().size(), std::size_t{66'000});
        QCOMPARE(zip.find("large")->size_bytes, hole_bytes);
        QCOMPARE(content_of(zip, "65999"), "x65999"s);
    }
};

SHARDSCOPE_SUITE(TorchWritersTest)

} // namespace
} // namespace shardscope::test

#include "torch_writers_test.moc"
