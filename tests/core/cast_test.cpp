#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/model/kernels/cast.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/resolve/casts.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"
#include <QCryptographicHash>
#include <bit>
#include <cmath>

namespace shardscope::test {
namespace {

/// As tests/data/generate_casts.py builds them.
std::vector<std::byte> inputs(DType dtype)
{
    const std::size_t item = item_bytes(dtype);
    std::vector<std::uint64_t> ties;
    for (std::uint64_t i = 0; i < (item <= 2 ? 1U << (8 * item) : 1U << 20U); ++i) {
        const auto single = std::bit_cast<float>(static_cast<std::uint32_t>(i << 12U));
        if (item < 8) {
            ties.push_back(item <= 2 ? i : i << 12U);
        } else if (std::isfinite(single)) {
            ties.push_back(std::bit_cast<std::uint64_t>(static_cast<double>(single)));
        }
    }
    for (std::size_t i = 0, finite = ties.size(); item == 8 && i < finite + 65536; ++i) {
        ties.push_back(i < finite ? ties[i] + (1U << 28U) : (i - finite) << 48U);
    }
    const std::size_t each = item <= 2 ? 1 : 3;
    std::vector<std::byte> bytes(ties.size() * each * item);
    for (std::size_t i = 0; i < ties.size() * each; ++i) {
        const std::uint64_t bits = ties[i / each] + i % each - each / 2;
        std::memcpy(&bytes[i * item], &bits, item);
    }
    return bytes;
}

template <typename To, typename From>
std::pair<std::vector<To>, std::uint64_t> cast(const std::vector<From>& values, DType from, DType to)
{
    std::vector<To> result(values.size());
    const auto overflows =
        cast_elements(from, to, view_of(values).data(), reinterpret_cast<std::byte*>(result.data()), values.size());
    return {result, overflows};
}

class CastTest : public QObject {
    Q_OBJECT

private slots:
    void agreesWithTorchBitForBit()
    {
        const std::string table = read_file(project_file("tests/data/casts.txt"));
        const auto lines = split(trim(table), '\n');
        QCOMPARE(lines.size(), 81U);
        std::map<DType, std::vector<std::byte>> made;
        for (const std::string_view line : std::span(lines).subspan(1)) {
            const auto words = split(line, ' ');
            const DType from = dtype_named(words[0]).value();
            const DType to = dtype_named(words[1]).value();
            const auto& in = made.contains(from) ? made[from] : made[from] = inputs(from);
            const std::size_t item = item_bytes(to);
            std::vector<std::byte> out(in.size() / item_bytes(from) * item);
            cast_elements(from, to, in.data(), out.data(), out.size() / item);
            for (std::byte* element = out.data(); element != out.data() + out.size(); element += item) {
                if (std::isnan(to_double(to, element))) {
                    std::memset(element, 0xFF, item);
                }
            }
            const auto hash =
                QCryptographicHash::hash(QByteArrayView(out.data(), std::ssize(out)), QCryptographicHash::Sha256);
            QCOMPARE(std::string(line.substr(0, line.rfind(' ') + 1)) + hash.toHex().toStdString(), std::string(line));
        }
    }

    void overflowsAreCounted()
    {
        const std::vector<double> values{65519, 65520, -1e300, HUGE_VAL, std::nan("")};
        QCOMPARE(cast<std::uint16_t>(values, DType::Float64, DType::Float16).second, 2U);
        QCOMPARE(cast<float>(values, DType::Float64, DType::Float32).second, 1U);
        const auto [integers, overflows] =
            cast<std::int8_t>(std::vector{0.5F, -1.5F, 127.9F, 128.0F, -1e9F, NAN}, DType::Float32, DType::Int8);
        QCOMPARE(integers, (std::vector<std::int8_t>{0, -1, 127, 127, -128, 0}));
        QCOMPARE(overflows, 3U);
        QCOMPARE(cast<std::uint64_t>(std::vector{INT64_MAX - 1}, DType::Int64, DType::UInt64).first.at(0),
                 std::uint64_t{INT64_MAX} - 1);
    }

    void aCastIsLosslessOnlyIfEveryValueSurvives()
    {
        for (const DType from : all_dtypes()) {
            for (const DType to : all_dtypes()) {
                if (item_bytes(from) > 2 || !can_cast(from, to) || !is_lossless(from, to)) {
                    continue;
                }
                const auto in = inputs(from);
                std::vector<std::byte> out(in.size() / item_bytes(from) * item_bytes(to));
                cast_elements(from, to, in.data(), out.data(), in.size() / item_bytes(from));
                for (std::size_t i = 0; i < in.size() / item_bytes(from); ++i) {
                    const double before = to_double(from, &in[i * item_bytes(from)]);
                    const double after = to_double(to, &out[i * item_bytes(to)]);
                    QVERIFY2(before == after || (std::isnan(before) && std::isnan(after)),
                             std::string(name_of(from)).append(" to ").append(name_of(to)).c_str());
                }
            }
        }
        QVERIFY(is_lossless(DType::BFloat16, DType::Float32) && is_lossless(DType::Float8E4M3Fn, DType::Float16));
        QVERIFY(!is_lossless(DType::Float32, DType::BFloat16) && !is_lossless(DType::Int32, DType::Float32));
    }

    void aJobCastsOnlyFloatsAndReportsOverflow()
    {
        const Scratch scratch;
        const std::vector<float> weights{1.0F, -2.0F, 1e6F, 0.1F};
        const std::vector<std::int64_t> steps{70000};
        const auto source = CheckpointBuilder()
                                .tensor("model/w", {DType::Float32, {2, 2}}, view_of(weights))
                                .tensor("model/n", {DType::Int64, {1}}, view_of(steps))
                                .value("step", true)
                                .build();
        const Plan plan = make_plan(source->checkpoint(), recipe_of({"--root", "model", "--cast", "model=float16",
                                                                     "--ranks", "2", "--shard", "model/w=-,ranks"}));
        QVERIFY(plan.entries[0].is_lossy && !plan.entries[1].is_lossy);
        QCOMPARE(plan.entries[2].verdict, Verdict::Unused);
        QCOMPARE(run_job(plan, {source}, scratch / "out", {.verify = true}).warnings,
                 std::vector<std::string>{"'w': 1 value overflowed float16"});
        QCOMPARE(values_of<std::uint16_t>(*open_checkpoint(scratch / "out"), "w"),
                 (std::vector<std::uint16_t>{0x3C00, 0xC000, 0x7C00, 0x2E66}));
        QCOMPARE(values_of<std::int64_t>(*open_checkpoint(scratch / "out"), "n"), steps);
        VERIFY_ERROR(recipe_of({"--cast", "*=bf17"}), ErrorKind::Usage, "'bf17'", "bfloat16");
        VERIFY_ERROR(make_plan(source->checkpoint(), recipe_of({"--root", "modle"})), ErrorKind::Usage, "'modle'",
                     "'model'");
    }
};

SHARDSCOPE_SUITE(CastTest)

} // namespace
} // namespace shardscope::test

#include "cast_test.moc"
