#include "core/formats/tensorflow/tensorflow.hpp"
#include "core/storage/crc.hpp"
#include "tests/formats/fixture_copy.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <snappy.h>

#include <bit>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Rows = std::vector<std::pair<std::string, std::string>>;

std::string masked_crc(const std::string& bytes)
{
    const std::uint32_t masked = std::rotr(crc_of(CrcKind::Crc32c, bytes_of(bytes)), 15) + 0xA282EAD8U;
    return {reinterpret_cast<const char*>(&masked), sizeof masked};
}

/// Appends a block and gives its handle. Every size and offset here is below 128, so its varint is one byte.
std::string append_block(std::string& table, const Rows& rows, char compression)
{
    std::string plain;
    for (const auto& [key, value] : rows) {
        plain.append({'\0', static_cast<char>(key.size()), static_cast<char>(value.size())}).append(key).append(value);
    }
    plain += "\0\0\0\0\1\0\0\0"s;
    std::string block = plain;
    if (compression == 1) {
        snappy::Compress(plain.data(), plain.size(), &block);
    }
    const std::string handle{static_cast<char>(table.size()), static_cast<char>(block.size())};
    block += compression;
    table += block + masked_crc(block);
    return handle;
}

class TensorflowTest : public QObject {
    Q_OBJECT

    const Scratch scratch_;
    const std::string one_file_ = "\x08\x01";
    const std::string int16_pair_ = "\x08\x05\x12\x04\x12\x02\x08\x02";
    const std::string data_ = "\x01\x02\x03\x04";
    const std::string whole_data_ = "\x28\x04\x35" + masked_crc(data_);

    SourcePtr open(const Rows& rows, char compression = 0)
    {
        std::string table;
        const std::string handle = append_block(table, rows, compression);
        const std::string footer = "\0\0"s + append_block(table, {{"z", handle}}, 0);
        write_file(scratch_ / "c.index", table + footer + std::string(36, '\0') + "\x57\xfb\x80\x8b\x24\x75\x47\xdb");
        write_file(scratch_ / "c.data-00000-of-00001", data_);
        return open_checkpoint(scratch_ / "c");
    }

private slots:
    void everyWayOfPointingOpensTheBundle()
    {
        const Fixture fixture("tensorflow/slices");
        for (const char* const name : {"", "ckpt", "ckpt.data-00001-of-00002"}) {
            const SourcePtr source = open_checkpoint(fixture.folder() / name);
            QCOMPARE(fixture.difference(*source, true), "");
            QCOMPARE(source->checkpoint().location, (fixture.folder() / "ckpt.index").string());
        }
        const Fixture saved("tensorflow/saved_model");
        QCOMPARE(saved.difference(*open_checkpoint(saved.folder() / "model/saved_model.pb"), true), "");
    }

    void theStateFileNamesTheCurrentPrefix()
    {
        const FixtureCopy copy("tensorflow/manager");
        QVERIFY(tensorflow::listed_prefixes(copy / "run") ==
                std::vector<Location>({copy / "run/étape-10", copy / "run/étape-9"}));
        const SourcePtr source = copy.open("run/checkpoint");
        QVERIFY(source->checkpoint().notes.at(0).starts_with("Opened étape-9"));
        QCOMPARE(run_recipe(source, copy / "run/beside")->read("w"), source->read("w"));

        write_file(copy / "run/checkpoint", "model_checkpoint_path: \"/old/\\303\\251tape-10\"\r\n");
        QCOMPARE(copy.open("run/checkpoint")->checkpoint().location, (copy / "run/étape-10.index").string());
        write_file(copy / "run/checkpoint", "model_checkpoint_path: \"../gone\"\n");
        VERIFY_ERROR(copy.open("run/checkpoint"), ErrorKind::Corrupt, "run/gone.index", "missing");
        write_file(copy / "run/checkpoint", "model_checkpoint_path: x");
        VERIFY_ERROR(copy.open("run/checkpoint"), ErrorKind::Corrupt, "quotes");
    }

    void everyBitOfDataIsUnderAChecksum()
    {
        const FixtureCopy copy("tensorflow/objects");
        const fs::path data = copy / "ckpt.data-00000-of-00001";
        for (std::size_t at = 0; at < fs::file_size(data); at += 23) {
            flip_bit(data, at);
            const SourcePtr source = copy.open();
            const auto read_all_leaves = [&] {
                for (const Leaf& leaf : source->checkpoint().leaves) {
                    if (leaf.has_data()) {
                        static_cast<void>(source->read(leaf.path));
                    }
                }
            };
            VERIFY_ERROR(read_all_leaves(), ErrorKind::Corrupt, "checksum");
            flip_bit(data, at);
        }
    }

    void lostFilesAreNamed()
    {
        const FixtureCopy copy("tensorflow/slices");
        fs::remove(copy / "ckpt.data-00001-of-00002");
        QCOMPARE(copy.open()->read("w").size(), 16U);
        VERIFY_ERROR(copy.open()->read("wide"), ErrorKind::Corrupt, "00001-of-00002", "missing");
        flip_bit(copy / "ckpt.index", 9);
        VERIFY_ERROR(copy.open(), ErrorKind::Corrupt, "ckpt.index", "checksum");
        fs::resize_file(copy / "ckpt.index", 100);
        VERIFY_ERROR(copy.open("ckpt"), ErrorKind::Corrupt, "ckpt.index", "truncated");
        fs::remove(copy / "ckpt.index");
        VERIFY_ERROR(copy.open(), ErrorKind::Corrupt, "unfinished");
        write_file(copy / "saved_model.pb", "");
        VERIFY_ERROR(copy.open(), ErrorKind::Corrupt, "frozen");
    }

    void snappyBlocksAndBigEndianDataAreRead()
    {
        const SourcePtr source = open({{"", one_file_ + "\x10\x01"}, {"w", int16_pair_ + whole_data_}}, 1);
        QCOMPARE(values_of<std::int16_t>(*source, "w"), std::vector<std::int16_t>({0x0102, 0x0304}));
    }

    void inconsistentEntriesAreMarked()
    {
        const auto read = [&](const std::string& entry) { return open({{"", one_file_}, {"w", entry}})->read("w"); };
        VERIFY_ERROR(read(int16_pair_ + "\x28\x02"), ErrorKind::Corrupt, "2 bytes", "needs 4");
        VERIFY_ERROR(read(int16_pair_ + "\x20\x01" + whole_data_), ErrorKind::Corrupt, "truncated");
        VERIFY_ERROR(read(int16_pair_ + "\x3A\x04\x0A\x02\x10\x01"), ErrorKind::Corrupt, "[0:1] is missing");
        VERIFY_ERROR(read(int16_pair_ + "\x3A\x04\x0A\x02\x10\x03"), ErrorKind::Corrupt, "outside");
        VERIFY_ERROR(read(int16_pair_ + "\x3A\x00"s), ErrorKind::Corrupt, "0 dimensions");
    }

    void badIndexesAreRefused()
    {
        VERIFY_ERROR(open({}), ErrorKind::Corrupt, "header");
        VERIFY_ERROR(open({{"", one_file_}}, 2), ErrorKind::Unsupported, "compression 2");
        VERIFY_ERROR(open({{"", "\x0A\x00"s}}), ErrorKind::Unsupported, "V1");
        VERIFY_ERROR(open({{"", one_file_ + "\x1A\x02\x10\x02"}}), ErrorKind::Unsupported, "version 2");
        VERIFY_ERROR(open({{"", "\x08\xFF\xFF\x7F"}}), ErrorKind::Unsupported, "limits");
        VERIFY_ERROR(open({{"", one_file_}, {"w", "\x18\x01"}}), ErrorKind::Corrupt, "data file 1");
        VERIFY_ERROR(open({{"", one_file_}, {"w", "\x12\x7F"}}), ErrorKind::Corrupt, "protocol buffer");
    }
};

SHARDSCOPE_SUITE(TensorflowTest)

} // namespace
} // namespace shardscope::test

#include "tensorflow_test.moc"
