#include "core/formats/open.hpp"
#include "core/run/scan.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

using namespace std::string_literals;

std::string file_of(const std::string& header, const std::string& data)
{
    const std::uint64_t size = header.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

std::string member(const std::string& name, const std::string& dtype, const std::string& shape, int begin, int end)
{
    return '"' + name + R"(":{"dtype":")" + dtype + "\",\"shape\":" + shape + R"(,"data_offsets":[)" +
           std::to_string(begin) + "," + std::to_string(end) + "]}";
}

std::string text_of(const SourcePtr& source, std::string_view path)
{
    const auto characters = values_of<char>(*source, path);
    return {characters.begin(), characters.end()};
}

class SafetensorsTest : public QObject {
    Q_OBJECT

    const Scratch scratch_;
    const std::string two_tensors_ =
        "{" + member("z/w", "U8", "[2,2]", 2, 6) + "," + member("a", "BF16", "[]", 0, 2) + "}";

    SourcePtr open(const std::string& bytes)
    {
        write_file(scratch_ / "weights.bin", bytes);
        return open_checkpoint(scratch_ / "weights.bin");
    }

private slots:
    void readsByContentInHeaderOrder()
    {
        const auto source =
            open(file_of(R"(  {"__metadata__":{"format":"pt"},)" + two_tensors_.substr(1) + "   ", "abcdef"));
        QCOMPARE(source->checkpoint().leaves.at(0).path, "z%2Fw");
        QCOMPARE(text_of(source, "z%2Fw"), "cdef");
        QCOMPARE(describe(*source->checkpoint().leaves.at(1).type), "bfloat16[]");
        QVERIFY(source->checkpoint().metadata.at(0).second == Value("pt"s));
    }

    void fourBitFloatsAreUnpacked()
    {
        const auto source = open(file_of("{" + member("q", "F4", "[4]", 0, 2) + "}", "\x21\x43"));
        QCOMPARE(text_of(source, "q"), "\1\2\3\4");
        QVERIFY(source->read("q", Box{{1}, {2}}) == (std::vector{std::byte{2}, std::byte{3}}));
    }

    void aTruncatedFileKeepsItsWholeTensors()
    {
        const auto source = open(file_of(two_tensors_, "abcd"));
        VERIFY_ERROR(source->read("z%2Fw"), ErrorKind::Corrupt, "weights.bin", "truncated");
        QCOMPARE(text_of(run_recipe(source, scratch_ / "rest", {"--skip", "z"}), "a"), "ab");
    }

    void badHeaders()
    {
        VERIFY_ERROR(open(file_of(two_tensors_, "").substr(0, 30)), ErrorKind::Corrupt, "weights.bin", "truncated");
        VERIFY_ERROR(open(file_of("{oops}", "")), ErrorKind::Corrupt, "weights.bin", "JSON");
        VERIFY_ERROR(open("\xFF\xFF\xFF\x7F\0\0\0\0{}"s), ErrorKind::Unsupported, "limit");
        VERIFY_ERROR(open(file_of("{\"a\":" + std::string(100000, '[') + "}", "")), ErrorKind::Unsupported, "nested");
        VERIFY_ERROR(open(file_of("{" + member("a", "U8", "[-1]", 0, 1) + "}", "x")), ErrorKind::Corrupt, "'a'",
                     "negative");
        VERIFY_ERROR(open(file_of("{" + member("a", "U8", "[1.5]", 0, 1) + "}", "x")), ErrorKind::Corrupt, "'a'",
                     "1.5");
        VERIFY_ERROR(
            open(file_of("{" + member("a", "U8", "[1]", 0, 1) + "," + member("a", "U8", "[1]", 1, 2) + "}", "xy")),
            ErrorKind::Corrupt, "twice");
        VERIFY_ERROR(open(file_of("{" + member("a", "F32", "[2]", 0, 4) + "}", "abcd"))->read("a"), ErrorKind::Corrupt,
                     "4 bytes", "needs 8");
        VERIFY_ERROR(
            open(file_of("{" + member("a", "U8", "[2]", 0, 2) + "," + member("b", "U8", "[2]", 1, 3) + "}", "abc"))
                ->read("b"),
            ErrorKind::Corrupt, "same bytes");
        VERIFY_ERROR(open("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"), ErrorKind::Corrupt,
                     "Git LFS", "git lfs pull");
        QCOMPARE(verify_checkpoint(*open(file_of(two_tensors_, "abcdef+"))).findings.size(), 1U);
    }

    void aFolderFollowsItsIndex()
    {
        const auto folder = scratch_ / "model";
        write_file(folder / "one.safetensors", file_of(two_tensors_, "abcdef"));
        write_file(folder / "two.safetensors", file_of("{" + member("a", "U8", "[1]", 0, 1) + "}", "!"));
        const auto index = folder / "model.safetensors.index.json";
        write_file(index,
                   R"({"weight_map": {"z/w": "one.safetensors", "a": "two.safetensors", "b": "three.safetensors"}})");
        for (const auto& path : {folder, index}) {
            const auto source = open_checkpoint(path);
            QCOMPARE(text_of(source, "a") + text_of(source, "z%2Fw"), "!cdef");
            VERIFY_ERROR(source->read("b"), ErrorKind::Corrupt, "'b'", "three.safetensors", "missing");
        }
        write_file(index, R"({"weight_map": {"a": "../model/two.safetensors"}})");
        VERIFY_ERROR(open_checkpoint(folder), ErrorKind::Corrupt, "not inside");
    }
};

SHARDSCOPE_SUITE(SafetensorsTest)

} // namespace
} // namespace shardscope::test

#include "safetensors_test.moc"
