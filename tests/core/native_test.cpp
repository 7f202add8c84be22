#include "core/formats/codecs/hdf5/library.hpp"
#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/run/scan.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"
#include <QProcess>
#include <cmath>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

/// Through the HDF5 library and checkpoint.h5 alone, as any other tool would. With no `memory_type`, as stored.
std::vector<std::byte> read_with_library(const fs::path& folder, const std::string& name,
                                         hid_t memory_type = H5I_INVALID_HID)
{
    const auto library = hdf5::lock_library();
    const hdf5::Handle file(H5Fopen((folder / "checkpoint.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
    const hdf5::Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
    const hdf5::Handle stored_type(H5Dget_type(dataset));
    const hid_t type = memory_type < 0 ? hid_t(stored_type) : memory_type;
    std::vector<std::byte> bytes(H5Sget_simple_extent_npoints(hdf5::Handle(H5Dget_space(dataset))) * H5Tget_size(type));
    hdf5::check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
    return bytes;
}

class NativeTest : public QObject {
    Q_OBJECT

    const TensorType type_{DType::Float32, {6, 4}};
    const std::vector<std::byte> data_ = noise(96);

    SourcePtr save_on_two_ranks(const fs::path& folder, std::uint64_t seed = 1)
    {
        const auto data = noise(96, seed);
        return run_recipe(CheckpointBuilder().tensor("w", type_, data).build(), folder, {"--ranks", "2"});
    }

private slots:
    void everyDTypeIsReadByUsAndByHdf5AfterAMove()
    {
        const Scratch scratch;
        const auto data = noise(std::size_t{15} * 16);
        const auto data_of = [&](DType dtype) {
            return std::vector(data.begin(), data.begin() + 15 * item_bytes(dtype));
        };
        CheckpointBuilder builder(Mesh::parse("x=2,y=2"));
        for (const DType dtype : all_dtypes()) {
            builder.tensor("t/"s += name_of(dtype), {dtype, {3, 5}}, std::span(data).first(15 * item_bytes(dtype)),
                           layout_over({{"x"}, {"y"}}));
        }
        builder.tensor("scalar", {DType::UInt8, {}}, std::span(data).first(1))
            .tensor("empty", {DType::Float32, {0, 4}}, {});
        save_checkpoint(builder.build(), scratch / "saved");
        fs::rename(scratch / "saved", scratch / "moved");

        const auto source = open_checkpoint(scratch / "moved/");
        for (const DType dtype : all_dtypes()) {
            const std::string path = "t/"s += name_of(dtype);
            QVERIFY2(source->read(path) == data_of(dtype), path.c_str());
            QVERIFY2(read_with_library(scratch / "moved", path) == data_of(dtype), path.c_str());
        }
        QVERIFY(read_with_library(scratch / "moved", "scalar") == std::vector{data[0]});
        QVERIFY(read_with_library(scratch / "moved", "empty").empty() && source->read("empty").empty());
    }

    void hdf5UnderstandsTheSixteenBitFloats()
    {
        const Scratch scratch;
        const std::vector<std::uint16_t> bits{0x3C00, 0xC049};
        save_checkpoint(CheckpointBuilder()
                            .tensor("bf", {DType::BFloat16, {2}}, view_of(bits))
                            .tensor("half", {DType::Float16, {2}}, view_of(bits))
                            .build(),
                        scratch / "c");
        QVERIFY(std::ranges::equal(read_with_library(scratch / "c", "bf", H5T_NATIVE_FLOAT),
                                   view_of(std::vector{0x1p-7F, -3.140625F})));
        QVERIFY(std::ranges::equal(read_with_library(scratch / "c", "half", H5T_NATIVE_FLOAT),
                                   view_of(std::vector{1.0F, -2.142578125F})));
    }

    void awkwardNamesAreKeptApart()
    {
        const Scratch scratch;
        const std::vector<std::pair<std::string, std::string>> names{
            {"w", "w/%value"},  {"w/Adam", "w/Adam"}, {"w|Adam", "w|Adam"}, {"", "%"},          {"./.", "%2E/%2E"},
            {"a\0b"s, "a%00b"}, {"50%25", "50%25"},   {"a%2Fb", "a%2Fb"},   {"index", "index"}, {"重み", "重み"}};
        CheckpointBuilder builder;
        for (std::size_t i = 0; i < names.size(); ++i) {
            builder.tensor(names[i].first, {DType::UInt8, {4}}, std::span(data_).subspan(4 * i, 4));
        }
        const auto source = run_recipe(builder.build(), scratch / "c", {"--ranks", "2"});
        for (std::size_t i = 0; i < names.size(); ++i) {
            QVERIFY(std::ranges::equal(source->read(names[i].first), std::span(data_).subspan(4 * i, 4)));
            QVERIFY(read_with_library(scratch / "c", names[i].second) == source->read(names[i].first));
        }
    }

    void valuesAndStructureAreExact()
    {
        const Scratch scratch;
        const std::vector<Value> values{{},
                                        true,
                                        std::int64_t{INT64_MIN},
                                        BigInteger{"340282366920938463463374607431768211455"},
                                        0.1,
                                        5e-324,
                                        -HUGE_VAL,
                                        "é\n\""s,
                                        Bytes{"\0\xFF"s},
                                        StringArray{{2}, {"a", "\xFF"}},
                                        EmptyContainer{ContainerKind::Tuple}};
        CheckpointBuilder builder(Mesh::unnamed(2));
        for (std::size_t i = 0; i < values.size(); ++i) {
            builder.value("v/" + std::to_string(i), values[i]);
        }
        const NodeInfo node{ContainerKind::Object, "argparse.Namespace", std::int64_t{3}, {{"k", "v"}}};
        builder.value("nan", std::nan("")).node("v", node).metadata("format", "pt"s);
        builder.leaf({.path = "rng", .type = TensorType{DType::UInt8, {2}}, .rank = 1}, std::span(data_).first(2));
        const auto source = run_recipe(builder.build(), scratch / "c");

        const Checkpoint& checkpoint = source->checkpoint();
        for (std::size_t i = 0; i < values.size(); ++i) {
            QVERIFY2(checkpoint.leaves[i].value == values[i], describe(values[i]).c_str());
        }
        QVERIFY(std::isnan(std::get<double>(checkpoint.leaves[checkpoint.find("nan")].value)));
        QVERIFY(checkpoint.nodes.at("v") == node);
        QVERIFY(checkpoint.metadata.at(0) == std::pair("format"s, Value("pt"s)));
        QCOMPARE(checkpoint.leaves.back().rank.value_or(-1), 1);
        QVERIFY(std::ranges::equal(read_with_library(scratch / "c", "rng/%rank-1"), std::span(data_).first(2)));
    }

    void damageIsNamedAndASliceChecksOnlyWhatItReads()
    {
        const Scratch scratch;
        save_on_two_ranks(scratch / "c");
        const fs::path file = file_starting_with(scratch / "c", "rank-00001");
        flip_bit(file, read_file(file).find(std::string_view(reinterpret_cast<const char*>(&data_[48]), 48)));
        const auto source = open_checkpoint(scratch / "c");
        VERIFY_ERROR(source->read("w"), ErrorKind::Corrupt, "'w'", "rank-00001", "checksum");
        QVERIFY(std::ranges::equal(source->read("w", Box{{0, 0}, {3, 4}}), std::span(data_).first(48)));
        QCOMPARE(verify_checkpoint(*source).findings.size(), 1U);
        VERIFY_ERROR(source->read("w", Box{{5, 0}, {2, 4}}), ErrorKind::Usage, "[5:7, 0:4]", "float32[6, 4]");

        fs::resize_file(file, 100);
        VERIFY_ERROR(open_checkpoint(scratch / "c")->read("w"), ErrorKind::Corrupt, "rank-00001", "truncated");
    }

    void aRankFileFromAnotherStepIsCaught()
    {
        const Scratch scratch;
        QVERIFY(save_on_two_ranks(scratch / "a")->checkpoint().fingerprint !=
                save_on_two_ranks(scratch / "b", 2)->checkpoint().fingerprint);
        fs::rename(file_starting_with(scratch / "b", "rank-00001"), file_starting_with(scratch / "a", "rank-00001"));
        VERIFY_ERROR(open_checkpoint(scratch / "a")->read("w"), ErrorKind::Corrupt, "rank-00001", "another checkpoint");
    }

    void aLostRankFileShowsAsNanInOtherTools()
    {
        const Scratch scratch;
        save_on_two_ranks(scratch / "c");
        fs::remove(file_starting_with(scratch / "c", "rank-00001"));
        float last = 0;
        std::memcpy(&last, &read_with_library(scratch / "c", "w")[92], sizeof last);
        QVERIFY(std::isnan(last));
    }

    void aRepackedFileIsReadThroughTheLibrary()
    {
        const Scratch scratch;
        const TensorType type{DType::BFloat16, {300, 70}};
        const auto data = noise(type.size_bytes());
        run_recipe(CheckpointBuilder().tensor("a/w", type, data).build(), scratch / "c", {"--ranks", "2"});
        const fs::path file = file_starting_with(scratch / "c", "rank-00001");
        QCOMPARE(QProcess::execute("h5repack", {"-f", "GZIP=1", file.c_str(), (scratch / "new.h5").c_str()}), 0);
        fs::rename(scratch / "new.h5", file);
        const auto source = open_checkpoint(scratch / "c");
        QVERIFY(source->read("a/w") == data);
        QVERIFY(verify_checkpoint(*source).findings.empty());
    }

    void manifestsThatWereTouched()
    {
        const Scratch scratch;
        save_on_two_ranks(scratch / "c");
        const fs::path file = scratch / "c/manifest.json";
        const QByteArray text = QByteArray::fromStdString(read_file(file));
        write_file(file, "\xEF\xBB\xBF" + QByteArray(text).replace("\n", "\r\n").toStdString());
        QVERIFY(open_checkpoint(file)->read("w") == data_);
        write_file(file, QByteArray(text).replace("[6,4]", "[4,6]").toStdString());
        VERIFY_ERROR(open_checkpoint(scratch / "c"), ErrorKind::Corrupt, "manifest.json", "checksum");
        write_file(file, QByteArray(text).replace("\"version\": 1", "\"version\": 2").toStdString());
        VERIFY_ERROR(open_checkpoint(scratch / "c"), ErrorKind::Unsupported, "version 2", "newer");
        fs::remove(file);
        VERIFY_ERROR(open_checkpoint(scratch / "c"), ErrorKind::NotFound, "manifest.json", "missing");
    }
};

SHARDSCOPE_SUITE(NativeTest)

} // namespace
} // namespace shardscope::test

#include "native_test.moc"
