#include "core/formats/kit/saved_boxes.hpp"
#include "core/formats/memory_source.hpp"
#include "core/inspect/health.hpp"
#include "tests/formats/fixture_copy.hpp"
#include "tests/support/suite.hpp"

#include <cmath>
#include <complex>
#include <set>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

bool has(std::string_view text, std::string_view part)
{
    return text.find(part) != std::string_view::npos;
}

std::string text_of(const Source& source, const HealthChecks& checks = {})
{
    std::string text;
    for (const std::string& line : health_lines(source.checkpoint(), check_health(source, {}, checks))) {
        text += line + "\n";
    }
    return text;
}

std::vector<fs::path> data_files(const fs::path& folder)
{
    const std::set<std::string> extensions{".distcp", ".pt",  ".bin", ".safetensors", ".msgpack",
                                           ".gguf",   ".npz", ".npy", ".h5",          ".keras"};
    std::vector<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        const fs::path& path = entry.path();
        const std::string name = path.filename();
        const std::string inside = fs::relative(path, folder);
        const bool is_chunk = has(inside, "/d/") || has(inside, "/w/") || has(inside, "snapshot/");
        if (entry.is_regular_file() && entry.file_size() > 0 && !name.starts_with('.') && name != "zarr.json" &&
            (extensions.contains(path.extension()) || has(name, ".data-") || is_chunk)) {
            files.push_back(path);
        }
    }
    return files;
}

/// What is wrong with the verdict on a copy in which `file` was harmed; empty if nothing is.
std::string misjudgement(const Fixture& fixture, const FixtureCopy& copy, const fs::path& file, bool is_flip)
{
    std::string said;
    try {
        const SourcePtr source = fixture.open(copy.path());
        const Health health = check_health(*source);
        said = text_of(*source);
        if (health.is_sound()) {
            const bool is_excused = is_flip && !source->checkpoint().has_checksums;
            return is_excused ? "" : fixture.difference(*source, false);
        }
        for (const std::string& note : source->checkpoint().notes) {
            said += note;
        }
    } catch (const Error& error) {
        said = error.what();
    }
    // A changed byte of a header can be any fault, and per-rank files go by their rank.
    const bool is_named =
        has(said, file.filename().string()) || is_flip || has(said, "file of rank") || has(said, "no per-rank files");
    return is_named ? "" : "the file is not named in: " + said;
}

class HealthTest : public QObject {
    Q_OBJECT

private slots:
    void harmToAnyDataFileIsNamedOrChangesNothing()
    {
        int trials = 0;
        for (const std::string& name : Fixture::names()) {
            const Fixture fixture(name);
            const FixtureCopy copy(name);
            for (const fs::path& file : data_files(copy.path())) {
                const std::string intact = read_file(file);
                for (const std::string harm : {"delete", "truncate", "flip"}) {
                    if (harm == "delete") {
                        fs::remove(file);
                    } else if (harm == "truncate") {
                        fs::resize_file(file, intact.size() / 2);
                    } else {
                        flip_bit(file, intact.size() / 2);
                    }
                    // Nothing records how many such files there were, so a lost last rank cannot be told.
                    const bool is_untold = harm == "delete" && (file.filename() == "rank2.safetensors" ||
                                                                has(file.string(), "/shard-00002-"));
                    const std::string wrong = is_untold ? "" : misjudgement(fixture, copy, file, harm == "flip");
                    QVERIFY2(wrong.empty(), (harm + " " + file.string() + ": " + wrong).c_str());
                    write_file(file, intact);
                    ++trials;
                }
            }
        }
        QVERIFY(trials > 300);
    }

    void namesEachBadFileOfOneTensorOnce()
    {
        const FixtureCopy copy("dcp/mesh");
        fs::remove(copy / "ckpt/__1_0.distcp");
        fs::resize_file(copy / "ckpt/__3_0.distcp", 10);
        const Health health = check_health(*copy.open("ckpt"));
        QCOMPARE(health.faults.size(), 2U);
        QCOMPARE(health.faults[0].file, (copy / "ckpt/__1_0.distcp").string());
        QCOMPARE(health.faults[1].file, (copy / "ckpt/__3_0.distcp").string());
        QVERIFY(std::ranges::find_first_of(health.faults[0].leaves, health.faults[1].leaves) !=
                health.faults[0].leaves.end());
    }

    void namesEveryLostRank()
    {
        const FixtureCopy copy("deepspeed/stage2");
        for (const std::string rank : {"1", "2"}) {
            fs::remove(copy / ("run/global_step2/zero_pp_rank_" + rank + "_mp_rank_00_optim_states.pt"));
        }
        std::string said;
        try {
            std::ignore = copy.open("run/global_step2");
        } catch (const Error& error) {
            said = error.what();
        }
        QVERIFY2(has(said, "zero_pp_rank_1_") && has(said, "zero_pp_rank_2_"), said.c_str());
    }

    void checksTheCopiesThatOnlyDeepSpeedLoads()
    {
        const FixtureCopy copy("deepspeed/stage2");
        const fs::path file = copy / "run/global_step2/mp_rank_00_model_states.pt";
        const std::string bytes = read_file(file);
        // A member's data follows its name and the extra field, whose length is just before the name.
        const std::size_t header = bytes.rfind("PK\3\4", bytes.find("/data/0"));
        flip_bit(file, header + 30 + static_cast<unsigned char>(bytes[header + 26]) +
                           static_cast<unsigned char>(bytes[header + 28]));
        const Health health = check_health(*copy.open("run/global_step2"));
        QCOMPARE(health.faults.size(), 1U);
        QCOMPARE(health.faults[0].file, file.string());
    }

    void aLostPartOrItemIsAFault()
    {
        const FixtureCopy split("gguf/split");
        fs::remove(split / "model-00001-of-00002.gguf");
        QVERIFY(has(text_of(*split.open("model-00002-of-00002.gguf")), "model-00001-of-00002.gguf is missing"));
        const FixtureCopy step("orbax/items");
        fs::remove(step / "run/3/config/metadata");
        QVERIFY(has(text_of(*step.open("run/3")), "Affects 1 leaf: 'config'"));
    }

    void namesEachHoleAndOverlap()
    {
        SourceBuilder builder("made", "made");
        PieceList pieces(1);
        for (const std::int64_t offset : {1, 2, 6}) {
            pieces.add(0, Shape{offset}, Shape{2});
        }
        PieceJoiner(builder).add({.path = "w", .type = TensorType{DType::UInt8, {10}}}, pieces, Holders::Listed,
                                 [](std::size_t, const TensorType&) { return Chunk{owned_bytes("made", "ab")}; });
        const SourcePtr source = std::move(builder).build();
        QCOMPARE(check_health(*source).faults.size(), 4U);
        for (const char* part : {"holds [0:1]", "holds [4:6]", "holds [8:10]", "[1:3] and [2:4] overlap"}) {
            QVERIFY2(has(text_of(*source), part), part);
        }
        QCOMPARE(damaged_leaves(*source), std::vector<std::size_t>{0});
    }

    void findsEveryNaNAndTheFirst()
    {
        std::vector<float> big(std::size_t{5000} * 1000); // Several slabs, on several threads.
        big[2600 * 1000 + 999] = -INFINITY;
        big[2601 * 1000 + 3] = NAN;
        big.back() = NAN;
        const std::vector<std::complex<double>> pairs{{1.7e308, 1.7e308}, {INFINITY, NAN}};
        const std::vector<std::uint16_t> bits{0x7F7F, 0x7F80}; // bfloat16's largest number, and its infinity.
        CheckpointBuilder builder(Mesh::parse("dp=4"));
        builder.tensor("big", {DType::Float32, {5000, 1000}}, std::as_bytes(std::span(big)), layout_over({{"dp"}}));
        builder.tensor("pairs", {DType::Complex128, {2}}, std::as_bytes(std::span(pairs)));
        builder.tensor("half", {DType::BFloat16, {2}}, std::as_bytes(std::span(bits)));
        builder.tensor("whole", {DType::UInt16, {2}}, std::as_bytes(std::span(bits)));
        const std::string text = text_of(*builder.build(), {.finite = true});
        QCOMPARE(text.substr(0, text.find("Not finite")),
                 "'big' has 2 NaNs and 1 infinity, the first at [2600, 999] on rank 2\n"
                 "'pairs' has 1 NaN at [1]\n'half' has 1 infinity at [1]\n");
        QVERIFY(check_health(*builder.build()).is_sound());
    }
};

SHARDSCOPE_SUITE(HealthTest)

} // namespace
} // namespace shardscope::test

#include "health_test.moc"
