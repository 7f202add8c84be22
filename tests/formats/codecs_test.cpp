#include "core/storage/crc.hpp"
#include "core/storage/decompress.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"
#include <zstd.h>

namespace shardscope::test {
namespace {

std::string zstd_frame(std::span<const std::byte> bytes)
{
    std::string frame(ZSTD_compressBound(bytes.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1));
    return frame;
}

class CodecsTest : public QObject {
    Q_OBJECT

    const std::vector<std::byte> data_ = noise(1'000'003);

private slots:
    void crcsHaveTheirStandardCheckValues()
    {
        for (const auto& [kind, check] :
             {std::pair{CrcKind::Crc32, 0xCBF43926U}, std::pair{CrcKind::Crc32c, 0xE3069283U}}) {
            const std::uint32_t start = crc_of(kind, bytes_of("1234"));
            QCOMPARE(crc_of(kind, bytes_of("56789"), start), check);
            QCOMPARE(combine_crcs(kind, start, crc_of(kind, bytes_of("56789")), 5), check);
        }
    }

    void aCrcIsCompletedFromReadsInAnyOrder()
    {
        const auto read_parts = [&](std::uint32_t expected) {
            auto bytes = checked_by_crc(borrowed_bytes("file", data_), CrcKind::Crc32c, expected, "the part");
            for (const auto& [offset, size] :
                 {std::pair{700'000, 100'000}, {5, 10}, {0, 3}, {650'000, 90'000}, {600'000, 100'000}}) {
                static_cast<void>(bytes->read_string(offset, size));
            }
            return bytes;
        };
        const std::uint32_t right = crc_of(CrcKind::Crc32c, data_);
        read_parts(right)->check_whole();
        const auto damaged = read_parts(right ^ 1U);
        VERIFY_ERROR(damaged->check_whole(), ErrorKind::Corrupt, "file", "the part", "checksum");
        VERIFY_ERROR(damaged->check_whole(), ErrorKind::Corrupt, "checksum");
    }

    void compressedBytesAreReadFromAnywhere()
    {
        const std::string frames =
            zstd_frame(std::span(data_).first(400'000)) + zstd_frame(std::span(data_).subspan(400'000));
        const auto bytes = decompressed(owned_bytes("file", frames), Compression::Zstd, data_.size());
        const auto cursor = bytes->open_cursor();
        for (const std::size_t offset : {399'990, 900'000, 7, 999'903}) {
            QVERIFY(
                std::ranges::equal(bytes_of(cursor->read_string(offset, 100)), std::span(data_).subspan(offset, 100)));
        }
    }

    void streamsOfTheWrongLengthAreRefused()
    {
        const std::string frame = zstd_frame(data_);
        const auto read = [&](const std::string& stored, std::size_t size) {
            return decompressed(owned_bytes("file", stored), Compression::Zstd, size)->read_string(0, size);
        };
        VERIFY_ERROR(read(frame, data_.size() + 1), ErrorKind::Corrupt, "truncated");
        VERIFY_ERROR(read(frame, data_.size() - 1), ErrorKind::Corrupt, "more than");
        VERIFY_ERROR(read(frame.substr(0, 5000), data_.size()), ErrorKind::Corrupt, "ends early");
        VERIFY_ERROR(read("no frame", 4), ErrorKind::Corrupt, "cannot be decoded");
        VERIFY_ERROR(decompress_all(owned_bytes("file", frame), Compression::Zstd, 1000), ErrorKind::Unsupported,
                     "limit");
    }
};

SHARDSCOPE_SUITE(CodecsTest)

} // namespace
} // namespace shardscope::test

#include "codecs_test.moc"
