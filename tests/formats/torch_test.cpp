#include "core/formats/codecs/pickle/values.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/formats/open.hpp"
#include "core/formats/torch/torch.hpp"
#include "tests/formats/fixture.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"

namespace shardscope::test {
namespace {

using namespace std::string_literals;
using enum ErrorKind;
namespace hint = torch::hint;

/// A legacy torch.save with no storage, whose tree is made by `opcodes`.
std::string saved_with(const std::string& opcodes)
{
    return "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\x03.}." + opcodes + ".].";
}

std::string repeated(const std::string& text, int times)
{
    std::string all;
    for (int i = 0; i < times; ++i) {
        all += text;
    }
    return all;
}

std::string replaced(std::string text, std::string_view from, std::string_view to)
{
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
        text.replace(at, from.size(), to);
    }
    return text;
}

std::string saved_file(const std::string& name)
{
    return read_file(Fixture("torch/" + name).folder() / "saved.pt");
}

std::string npy_with(const std::string& header)
{
    return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header;
}

const Leaf& leaf_at(const SourcePtr& source, std::string_view path)
{
    return source->checkpoint().leaves[source->checkpoint().find(path)];
}

class TorchTest : public QObject {
    Q_OBJECT

    Scratch scratch_;
    int files_ = 0;

    SourcePtr open(const std::string& bytes)
    {
        const auto file = scratch_ / (std::to_string(++files_) + "-model.pt");
        write_file(file, bytes);
        return open_checkpoint(file);
    }

private slots:
    void pickledIntegersHaveAnySize()
    {
        const auto json_of = [](const std::string& bytes) {
            return plain_json(*pickle::plain_value(pickle::Graph::parse(bytes).root()));
        };
        QCOMPARE(json_of("\x8a\x00."s), "0");
        QCOMPARE(json_of("\x8a\x09" + std::string(7, '\0') + "\x80\0."s), "9223372036854775808");
        QCOMPARE(json_of("\x8a\x09" + std::string(8, '\0') + "\xff."), "-18446744073709551616");
        QCOMPARE(json_of("I4294967296\n."), "4294967296");
        for (const std::string digits :
             {"-7", "9223372036854775808", "-18446744073709551617", "99999999999999999999"}) {
            QCOMPARE(json_of("L" + digits + "L\n."), digits);
        }
        VERIFY_ERROR(json_of("\x8b\x00\x20\0\0"s + std::string(8192, '\1') + '.'), Unsupported, "limit");
    }

    void python2StringsAreUnescaped()
    {
        const auto graph = pickle::Graph::parse("S'a\\x00\\xff\\n\\\\\\''\np0\n.");
        QCOMPARE(std::string(graph.root().text()), "a\0\xff\n\\'"s);
        VERIFY_ERROR(pickle::Graph::parse("S'\\x1'\n."), Corrupt, "escape");
    }

    void aContainerIsFilledInSeveralSteps()
    {
        const auto graph = pickle::Graph::parse("](K\1K\2eK\3a(K\4e.");
        QVERIFY(graph.root().integers() == Shape({1, 2, 3, 4}));
    }

    void aMalformedPickleIsRefused()
    {
        for (const char* opcodes : {"h\5", "R", "t", "K\1K\2a", "}(K\1u", "K\1Nb", "\xff", "Nr\xff\xff\xff\x7f"}) {
            VERIFY_ERROR(open(saved_with(opcodes)), Corrupt, "model.pt", "pickle");
        }
        VERIFY_ERROR(open(saved_with("X\xff\xff\xff\x7f")), Corrupt, "model.pt", "truncated");
        VERIFY_ERROR(open(saved_with("}(U\1aNU\1aNu")), Corrupt, "'a'", "twice");
    }

    void unsupportedFeaturesAreNamed()
    {
        VERIFY_ERROR(open(saved_with("\x80\6N")), Unsupported, "protocol 6");
        VERIFY_ERROR(open(saved_with("\x82\1")), Unsupported, "extension registry");
        VERIFY_ERROR(open(saved_with("\x97")), Unsupported, "out-of-band");
        VERIFY_ERROR(open(saved_with("K\1Q")), Unsupported, "persistent object");
        VERIFY_ERROR(open(replaced(saved_with("N"), "M\xe9", "M\xea")), Unsupported, "version 1002");
    }

    void aCallIsOnlyRecorded()
    {
        const SourcePtr source = open(saved_with("cbuiltins\nprint\nU\2hi\x85R"));
        QCOMPARE(source->checkpoint().root->class_name, "builtins.print");
        QVERIFY(leaf_at(source, "0").value == Value("hi"s));
    }

    void aCycleBecomesAReference()
    {
        const SourcePtr source = open(saved_with("}U\1a}q\1U\4selfh\1ss"));
        QVERIFY(leaf_at(source, "a/self").value == Value("a"s));
        QCOMPARE(leaf_at(source, "a/self").hints.at(hint::type), "reference");
    }

    void expansionAndDepthAreLimited()
    {
        QCOMPARE(open(saved_with("N" + repeated("2\x86", 3)))->checkpoint().leaves.size(), 8U);
        VERIFY_ERROR(open(saved_with("N" + repeated("2\x86", 60))), Unsupported, "shared references", "limit");
        VERIFY_ERROR(open(saved_with("N" + repeated("\x85", 100'000))), Unsupported, "deeper", "limit");
    }

    void keysThatPrintAlikeStayApart()
    {
        const SourcePtr source = open(saved_with("}(K\1K\7U\0011K\6u"));
        QVERIFY(leaf_at(source, "1").value == Value(std::int64_t{6}));
        QVERIFY(source->checkpoint().nodes.at("1~0").key == Value(std::int64_t{1}));
    }

    void whatAResumeNeedsIsRecorded()
    {
        for (const char* name : {"torch/training", "torch/protocol-5"}) {
            const SourcePtr source = Fixture(name).open();
            const auto& nodes = source->checkpoint().nodes;
            QVERIFY(nodes.at("model").container == ContainerKind::OrderedDict);
            QVERIFY(nodes.at("model").hints.at(hint::attributes).find("_metadata") != std::string::npos);
            QCOMPARE(nodes.at("milestones").class_name, "collections.Counter");
            QVERIFY(nodes.at("milestones/30").key == Value(std::int64_t{30}));
            QVERIFY(nodes.at("history").hints.at(hint::default_factory).find("builtins.list") != std::string::npos);
            QCOMPARE(nodes.at("args").class_name, "argparse.Namespace");
            QCOMPARE(nodes.at("size").class_name, "torch.Size");
            QVERIFY(nodes.at("seen").container == ContainerKind::Set);
            QVERIFY(leaf_at(source, "args/dtype").value == Value("torch.bfloat16"s));
            QVERIFY(leaf_at(source, "args/device").value == Value("cuda:1"s));
            QVERIFY(leaf_at(source, "bytes").value == Value(Bytes{"\0\xff"s}));
            QVERIFY(leaf_at(source, "frozen").hints ==
                    Hints({{hint::type, "parameter"}, {hint::requires_grad, "false"}}));
            QCOMPARE(leaf_at(source, "arrays/0").hints.at(hint::type), "ndarray");
            QCOMPARE(leaf_at(source, "scalars/0").hints.at(hint::numpy_dtype), "<f4");
        }
    }

    void onlyTheSameViewIsTied()
    {
        const SourcePtr source = Fixture("torch/views").open();
        for (const Leaf& leaf : source->checkpoint().leaves) {
            QCOMPARE(leaf.tied_to.value_or(""), leaf.path == "tied" ? "base" : "");
        }
    }

    void aTiePointsBackInTheOrderOfTheIndex()
    {
        const SourcePtr source = Fixture("torch/sharded").open();
        QVERIFY(!leaf_at(source, "lm_head").tied_to);
        QCOMPARE(leaf_at(source, "model.embed").tied_to.value_or(""), "lm_head");
    }

    void shardsWithNoIndexMustAllBeThere()
    {
        const Scratch copy;
        std::filesystem::copy(Fixture("torch/sharded").folder(), copy.path());
        std::filesystem::remove(copy / "pytorch_model.bin.index.json");
        const SourcePtr whole = open_checkpoint(copy.path());
        QCOMPARE(Fixture("torch/sharded").difference(*whole, true), "");
        QVERIFY(whole->check_files().at(0).find("index") != std::string::npos);
        std::filesystem::remove(copy / "pytorch_model-00002-of-00002.bin");
        VERIFY_ERROR(open_checkpoint(copy.path()), Corrupt, "00002-of-00002.bin is missing", "index is missing");
    }

    void damageMarksOnlyItsLeaves()
    {
        const SourcePtr source = open(replaced(saved_file("views"), "saved/data/1", "saved/data/x"));
        VERIFY_ERROR(source->read("conjugated"), Corrupt, "missing");
        QCOMPARE(source->read("base").size(), 6U * 8 * 4);

        const std::string legacy = saved_file("legacy");
        const SourcePtr cut = open(legacy.substr(0, legacy.size() - 1));
        const auto damaged = std::ranges::count_if(cut->checkpoint().leaves, [](const Leaf& leaf) {
            return leaf.damage.find("truncated") != std::string::npos;
        });
        QVERIFY(damaged >= 1 && damaged <= 7);
    }

    void aFlippedBitFailsTheCrc()
    {
        const std::vector<std::byte> data = Fixture("torch/views").open()->read("base");
        std::string bytes = saved_file("views");
        bytes.at(bytes.find(reinterpret_cast<const char*>(data.data()), 0, data.size())) ^= 1;
        VERIFY_ERROR(open(bytes)->read("base"), Corrupt, "checksum");
        VERIFY_ERROR(open(bytes.substr(0, bytes.size() / 2)), Corrupt, "truncated");
    }

    void aRangeOfAFileIsGraftedOrReadAsOneTensor()
    {
        const std::string bare = saved_file("bare-tensor");
        const auto range = byte_range(owned_bytes("data", "abc" + bare + "xyz"), 3, bare.size());
        const torch::SavedTensor tensor = torch::read_single_tensor(range);
        QCOMPARE(describe(tensor.type), "float32[2, 3]");
        QVERIFY(tensor.chunk.strides == Shape({1, 2}));
        const auto tree = owned_bytes("data", saved_file("views"));
        VERIFY_ERROR(torch::read_single_tensor(tree), Corrupt, "a dict");

        SourceBuilder builder("test", "data");
        torch::graft(builder, range, "one");
        torch::graft(builder, tree, "many", 0);
        const SourcePtr source = std::move(builder).build();
        QVERIFY(source->read("one") == Fixture("torch/bare-tensor").open()->read(""));
        QCOMPARE(leaf_at(source, "many/tied").tied_to.value_or(""), "many/base");
        QVERIFY(leaf_at(source, "many/tied").rank == 0);
    }

    void aBadNumpyFileIsRefused()
    {
        VERIFY_ERROR(open(npy_with("{'descr': '|O', 'fortran_order': False, 'shape': (), }\n")), Corrupt, "truncated");
        VERIFY_ERROR(open(npy_with("{'descr': '<f4', 'shape': (), }\n")), Corrupt, "header");
        VERIFY_ERROR(open(npy_with("{'descr': '<f4', 'fortran_order': False, 'shape': (2L,), }\n"))->read(""), Corrupt,
                     "truncated");
        VERIFY_ERROR(open("\x93NUMPY\4\0\0\0\0\0"s), Unsupported, "version 4");
        VERIFY_ERROR(open("\x93NUMPY\2\0\0\0\0\x7f"s), Unsupported, "limit");
    }
};

SHARDSCOPE_SUITE(TorchTest)

} // namespace
} // namespace shardscope::test

#include "torch_test.moc"
