#include "core/formats/flax/flax.hpp"
#include "core/formats/open.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

using namespace std::string_literals;

std::string text(const std::string& content)
{
    return static_cast<char>(0xa0 + content.size()) + content;
}

std::string array_of(char length, const std::string& dtype, const std::string& data)
{
    const std::string body = "\x93\x91"s + length + text(dtype) + "\xc4" + static_cast<char>(data.size()) + data;
    return "\xc7"s + static_cast<char>(body.size()) + "\x01" + body;
}

class FlaxTest : public QObject {
    Q_OBJECT

    const Scratch scratch_;
    const std::string map_of_w_ = "\x81" + text("w");

    SourcePtr open(const std::string& bytes)
    {
        write_file(scratch_ / "state", bytes);
        return open_checkpoint(scratch_ / "state");
    }

private slots:
    void readsABareArray()
    {
        const SourcePtr source = open(array_of(2, "uint8", "xy"));
        QVERIFY(!source->checkpoint().root);
        QVERIFY(values_of<char>(*source, "") == (std::vector{'x', 'y'}));
    }

    void keepsListsAndIntegerKeys()
    {
        const SourcePtr source = open(map_of_w_ + "\x81\x07\x91\xff");
        QVERIFY(source->checkpoint().nodes.at("w/7").key == Value(std::int64_t{7}));
        QCOMPARE(source->checkpoint().nodes.at("w/7").container, ContainerKind::List);
        QVERIFY(source->checkpoint().leaves.at(0).value == Value(std::int64_t{-1}));
    }

    void leavesOtherFilesAlone()
    {
        for (const std::string& head : {"\x80\x02}q"s, "\x89HDF\r\n"s, "\x93NUMPY"s}) {
            write_file(scratch_ / "other", head);
            QVERIFY(!flax::try_open(Probe::of(scratch_ / "other")));
        }
    }

    void marksAnArrayThatLacksBytes()
    {
        const std::string whole = map_of_w_ + array_of(2, "uint8", "xy");
        const SourcePtr cut = open(whole.substr(0, whole.size() - 1));
        VERIFY_ERROR(cut->read("w"), ErrorKind::Corrupt, "truncated");
        const SourcePtr short_of_bytes = open(map_of_w_ + array_of(3, "uint8", "xy"));
        VERIFY_ERROR(short_of_bytes->read("w"), ErrorKind::Corrupt, "holds 2 bytes", "needs 3");
    }

    void refusesABrokenTree()
    {
        VERIFY_ERROR(open(map_of_w_), ErrorKind::Corrupt, "state", "truncated");
        VERIFY_ERROR(open(map_of_w_ + "\x01\x01"), ErrorKind::Corrupt, "follow the end");
        VERIFY_ERROR(open(map_of_w_ + "\xc1"), ErrorKind::Corrupt, "no msgpack item");
        VERIFY_ERROR(open("\x81" + text("__msgpack_chunked_array__") + "\xc3"), ErrorKind::Corrupt, "form");
    }

    void namesWhatItLacks()
    {
        VERIFY_ERROR(open(map_of_w_ + array_of(1, "str32", "wxyz")), ErrorKind::Unsupported, "str32");
        VERIFY_ERROR(open(map_of_w_ + "\xd4\x09x"), ErrorKind::Unsupported, "extension type 9");
        VERIFY_ERROR(open(map_of_w_ + "\x81\x90\x01"), ErrorKind::Unsupported, "key");
        VERIFY_ERROR(open(map_of_w_ + text("//GDAPlaceholder:w")), ErrorKind::Unsupported, "_gda");
    }

    void refusesWhatPassesALimit()
    {
        VERIFY_ERROR(open(map_of_w_ + std::string(300, '\x91')), ErrorKind::Unsupported, "deeper");
        VERIFY_ERROR(open(map_of_w_ + "\xdd\xff\xff\xff\xff"), ErrorKind::Unsupported, "nodes");
        VERIFY_ERROR(open(map_of_w_ + "\xdb\xff\xff\xff\xff"), ErrorKind::Unsupported, "limit of 256");
    }
};

SHARDSCOPE_SUITE(FlaxTest)

} // namespace
} // namespace shardscope::test

#include "flax_test.moc"
