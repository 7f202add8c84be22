#include "tests/formats/fixture_copy.hpp"
#include "tests/support/suite.hpp"

namespace shardscope::test {
namespace {

template <typename Number>
std::string raw(Number number)
{
    return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string gguf_text(const std::string& characters)
{
    return raw<std::uint64_t>(characters.size()) + characters;
}

std::string start(std::uint64_t tensors, std::uint64_t pairs, std::uint32_t version = 3)
{
    return "GGUF" + raw(version) + raw(tensors) + raw(pairs);
}

std::string vector_record(const std::string& name, std::uint64_t size, std::uint32_t type, std::uint64_t offset)
{
    return gguf_text(name) + raw(1U) + raw(size) + raw(type) + raw(offset);
}

class GgufTest : public QObject {
    Q_OBJECT

    const Scratch scratch_;

    SourcePtr open(const std::string& header)
    {
        write_file(scratch_ / "m", header + std::string(128, '\0'));
        return open_checkpoint(scratch_ / "m");
    }

private slots:
    void quantisedTensorsAreOpaqueWithTheirOwnBytes()
    {
        const SourcePtr source = Fixture("gguf/types").open();
        QCOMPARE(leaf_at(source, "Q4_K").opaque_shape, Shape({2, 256}));
        for (const Leaf& leaf : source->checkpoint().leaves) {
            if (leaf.kind == LeafKind::Opaque) {
                QCOMPARE(leaf.opaque_type, leaf.path);
                const std::size_t size = leaf.size_bytes();
                QVERIFY2(source->read(leaf.path) == std::vector(size, static_cast<std::byte>(size / 2)),
                         leaf.path.c_str());
            }
        }
    }

    void metadataKeepsValuesAndTypes()
    {
        const SourcePtr source = Fixture("gguf/types").open();
        QCOMPARE(metadata_at(source, "seed"), "18446744073709551615");
        QCOMPARE(metadata_at(source, "tokenizer.ggml.tokens"), R"(["<s>", "é"])");
        QCOMPARE(metadata_at(source, "tokenizer.ggml.scores"), R"(["0.1", "-2.25"])");
        QCOMPARE(source->checkpoint().root->hints.at("gguf.type:tokenizer.ggml.scores"), "float32[]");
        QCOMPARE(source->checkpoint().root->hints.at("gguf.type:nested"), "int32[][]");
    }

    void aLargeVocabularyIsReadWhole()
    {
        StringArray tokens{{250'000}};
        std::string header = start(0, 1, 2) + gguf_text("tokens") + raw(9U) + raw(8U) + raw(tokens.shape[0]);
        for (std::int64_t i = 0; i < tokens.shape[0]; ++i) {
            header += gguf_text(tokens.items.emplace_back(std::to_string(i)));
        }
        QVERIFY(open(header)->checkpoint().metadata.at(0).second == Value(tokens));
    }

    void aLostPartIsNotPassedOver()
    {
        const FixtureCopy copy("gguf/split");
        QCOMPARE(copy.open()->checkpoint().leaves.size(), 3U);
        const std::string second = "model-00002-of-00002.gguf";
        std::filesystem::rename(copy / second, copy / "renamed");
        VERIFY_ERROR(copy.open()->read(second), ErrorKind::Corrupt, "missing");
        QVERIFY(copy.open("renamed")->checkpoint().notes.at(0).starts_with("This is one of 2 parts"));
        std::filesystem::copy(copy / "model-00001-of-00002.gguf", copy / second);
        VERIFY_ERROR(copy.open()->read(second), ErrorKind::Corrupt, "not the part");
    }

    void badTensorsAreMarked()
    {
        const SourcePtr source = open(start(6, 0) + vector_record("new", 4, 200, 0) + vector_record("odd", 33, 8, 0) +
                                      vector_record("a", 9, 0, 0) + vector_record("b", 1, 0, 32) +
                                      vector_record("good", 1, 0, 64) + vector_record("long", 999, 0, 96));
        VERIFY_ERROR(source->read("new"), ErrorKind::Corrupt, "ggml type 200");
        VERIFY_ERROR(source->read("odd"), ErrorKind::Corrupt, "blocks of 32");
        VERIFY_ERROR(source->read("a"), ErrorKind::Corrupt, "overlap");
        VERIFY_ERROR(source->read("long"), ErrorKind::Corrupt, "truncated");
        QCOMPARE(source->read("good").size(), 4U);
    }

    void badHeadersAreRefused()
    {
        const std::string one_pair = start(0, 1) + gguf_text("general.alignment");
        VERIFY_ERROR(open(start(0, 0, 1)), ErrorKind::Unsupported, "version 1");
        VERIFY_ERROR(open(start(0, 0, 0x03000000)), ErrorKind::Unsupported, "big-endian");
        VERIFY_ERROR(open(start(UINT64_MAX, 0)), ErrorKind::Unsupported, "limit");
        VERIFY_ERROR(open(start(0, 1) + raw(UINT64_MAX)), ErrorKind::Corrupt, "truncated");
        VERIFY_ERROR(open(one_pair + raw(13U)), ErrorKind::Corrupt, "type 13");
        VERIFY_ERROR(open(one_pair + raw(4U) + raw(0U)), ErrorKind::Corrupt, "power of two");
        VERIFY_ERROR(open(start(1, 0) + gguf_text("w") + raw(33U)), ErrorKind::Unsupported, "33 dimensions");
        VERIFY_ERROR(open(start(1, 0) + vector_record("w", 1, 0, UINT64_MAX)), ErrorKind::Corrupt, "offset");
        std::string nested = one_pair + raw(9U);
        for (int i = 0; i < 9; ++i) {
            nested += raw(9U) + raw<std::uint64_t>(1);
        }
        VERIFY_ERROR(open(nested), ErrorKind::Unsupported, "8 levels");
    }
};

SHARDSCOPE_SUITE(GgufTest)

} // namespace
} // namespace shardscope::test

#include "gguf_test.moc"
