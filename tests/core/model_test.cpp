#include "core/formats/memory_source.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/path.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"
#include "tests/support/suite.hpp"
#include <cmath>

namespace shardscope::test {
namespace {

using namespace std::string_literals;

double decoded(DType dtype, std::uint64_t bits)
{
    return to_double(dtype, reinterpret_cast<const std::byte*>(&bits));
}

class ModelTest : public QObject {
    Q_OBJECT

private slots:
    void keysSurviveEscaping()
    {
        const std::vector keys{"a/b"s, "50%"s, "a%2Fb"s, ""s, "重み"s, "\xFF"s, "\0"s};
        QCOMPARE(path_of(keys), "a%2Fb/50%25/a%252Fb//重み/%FF/\0"s);
        QCOMPARE(keys_of(path_of(keys)), keys);
    }

    void patternsEndAtFolds()
    {
        QVERIFY(Pattern("layers.1").matches("layers.1.w"));
        QVERIFY(Pattern("layers.1").matches("layers.1%2Fw"));
        QVERIFY(!Pattern("layers.1").matches("layers.10.w"));
        QVERIFY(!Pattern("ayers.1").matches("layers.1.w"));
        QVERIFY(Pattern("*.w").matches("a.wide.w/m"));
        QVERIFY(!Pattern("*.w$").matches("a.w/m"));
        QVERIFY(Pattern("a*b*c$").matches("a/cb/bc"));
        QVERIFY(!Pattern("ab*b").matches("ab"));
    }

    void literalPatternsNameOnePath()
    {
        for (const auto& path : {"a*b"s, "x=1"s, "cost$"s, "a%252A"s, "line\nbreak"s}) {
            QVERIFY(Pattern(Pattern::literal(path, true)).matches(path));
            QVERIFY(!Pattern(Pattern::literal(path, true)).matches(path + "/below"));
        }
        QVERIFY(!Pattern(Pattern::literal("a*b")).matches("axb"));
    }

    void aPatternThatMatchesNothingOffersNames()
    {
        const auto source = CheckpointBuilder().value("model/layers.1.w", true).value("optimizer/lr", 0.1).build();
        VERIFY_ERROR(select_leaves(source->checkpoint(), {"optimiser"}), ErrorKind::Usage, "'optimiser'",
                     "did you mean 'optimizer'");
        VERIFY_ERROR(select_leaves(source->checkpoint(), {"layers.1"}), ErrorKind::Usage, "'model/layers.1'");
    }

    void narrowTypesDecodeAsTheirStandardsSay()
    {
        QCOMPARE(decoded(DType::Float8E4M3Fn, 0x7E), 448.0);
        QCOMPARE(decoded(DType::Float8E4M3Fn, 0x78), 256.0);
        QCOMPARE(decoded(DType::Float8E4M3Fn, 0x01), 0x1p-9);
        QVERIFY(std::isnan(decoded(DType::Float8E4M3Fn, 0x7F)));
        QCOMPARE(decoded(DType::Float8E4M3Fnuz, 0x7F), 240.0);
        QVERIFY(std::isnan(decoded(DType::Float8E5M2Fnuz, 0x80)));
        QCOMPARE(decoded(DType::Float8E5M2, 0x7B), 57344.0);
        QVERIFY(std::isinf(decoded(DType::Float8E5M2, 0x7C)));
        QCOMPARE(decoded(DType::Float8E8M0Fnu, 0x80), 2.0);
        QCOMPARE(decoded(DType::Float4E2M1Fn, 0x0F), -6.0);
        QCOMPARE(decoded(DType::Float16, 0x7BFF), 65504.0);
        QCOMPARE(decoded(DType::BFloat16, 0xC049), -3.140625);
        QCOMPARE(decoded(DType::Int4, 0x0F), -1.0);
        const std::array<float, 2> complex{1.5F, -2.0F};
        QCOMPARE(format_element(DType::Complex64, reinterpret_cast<const std::byte*>(complex.data())), "1.5-2j"s);
    }

    void textFromFilesCannotDriveATerminal()
    {
        QCOMPARE(printable("é\x1b[2J\xC2\x9B\xFF"), R"(é\x1b[2J\xc2\x9b\xff)"s);
        QCOMPARE(shell_quote("it's $HOME"), R"('it'\''s $HOME')"s);
        QCOMPARE(shell_quote("a\n'b\\"), R"($'a\x0a\'b\\')"s);
    }

    void numbersAndSizes()
    {
        QVERIFY(natural_less("layer2.w", "layer10.w"));
        QVERIFY(!natural_less("layer10", "layer2"));
        QCOMPARE(parse_size_bytes("1.5 GiB"), 1610612736U);
        QCOMPARE(parse_size_bytes("5GB"), 5000000000U);
        VERIFY_ERROR(parse_size_bytes("lots"), ErrorKind::Usage, "'lots'");
        QCOMPARE(format_bytes(1536), "1.5 KiB"s);
        QCOMPARE(count_of(1234567, "leaf", "leaves"), "1,234,567 leaves"s);
        QCOMPARE(plain_json(2.0), "2.0"s);
        QCOMPARE(plain_json(-INFINITY * 1.0), R"("-inf")"s);
    }

    void impossibleTreesAreRefused()
    {
        VERIFY_ERROR(CheckpointBuilder().value("a", true).value("a", false).build(), ErrorKind::Corrupt, "'a'",
                     "twice");
        VERIFY_ERROR(CheckpointBuilder().placeholder("w", TensorType{DType::Float32, {INT64_MAX, 4}}),
                     ErrorKind::Unsupported, "'w'", "limit");
        VERIFY_ERROR(CheckpointBuilder().tensor("w", {DType::Float32, {2}}, {}), ErrorKind::Usage, "'w'", "8 bytes");
        VERIFY_ERROR(Mesh::parse("dp=2,dp=3"), ErrorKind::Usage, "twice");
        VERIFY_ERROR(Mesh::parse("a=100000,b=100000"), ErrorKind::Unsupported, "limit");
    }
};

SHARDSCOPE_SUITE(ModelTest)

} // namespace
} // namespace shardscope::test

#include "model_test.moc"
