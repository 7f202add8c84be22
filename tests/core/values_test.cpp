#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/inspect/values/value_export.hpp"
#include "core/inspect/values/value_histogram.hpp"
#include "core/model/error.hpp"
#include "core/model/kernels/element.hpp"
#include "core/view/values/value_picture.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <cmath>
#include <numeric>
#include <random>

namespace shardscope::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

LeafSlice subject_of(const TensorType& type, std::span<const std::byte> bytes)
{
    return {CheckpointBuilder().tensor("w", type, bytes).build(), 0, ValueSlice::usual(type.shape)};
}

std::vector<float> counting(std::size_t count)
{
    std::vector<float> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0.0F);
    return numbers;
}

ValuePicture picture_of_all(const LeafSlice& subject, GridSize room)
{
    return picture_of(std::make_shared<ValueGrid>(exact_grid(subject, subject.slice.whole(), room)), {}, {8, 8});
}

std::string labels(const std::vector<AxisTick>& ticks)
{
    std::string text;
    for (const AxisTick& tick : ticks) {
        text += tick.label + ' ';
    }
    return text;
}

class ValuesTest : public QObject {
    Q_OBJECT

private slots:
    void cellsAgreeWithAPlainLoopForAnySliceAndWindow()
    {
        const Shape shape{70, 3, 90, 41};
        const Shape strides = dense_strides(shape);
        std::mt19937 random(8);
        const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
        std::vector<double> numbers(element_count(shape));
        std::ranges::generate(numbers, [&] { return below(500) == 0 ? not_a_number : double(below(2001) - 1000); });
        LeafSlice subject = subject_of({DType::Float64, shape}, view_of(numbers));
        ValueSlice& slice = subject.slice;
        for (int round = 0; round < 200; ++round) {
            slice.set_down(below(4));
            slice.set_across(round % 5 == 0 ? std::nullopt : std::optional<std::size_t>(below(4)));
            std::ranges::transform(shape, slice.index.begin(), below);
            const auto range = [&](std::int64_t size) { return IndexRange{below(size), below(size) + 1}.within(size); };
            const SliceWindow window{range(slice.rows()), range(slice.columns())};
            const ValueGrid grid = exact_grid(subject, window, {int(below(50)) + 1, int(below(50)) + 1});
            std::int64_t covered = 0;
            for (int i = 0; i < std::ssize(grid.cells); ++i) {
                const auto [rows, columns] = grid.window_of(i);
                std::vector<double> inside;
                for (std::int64_t k = 0; k < rows.count * columns.count; ++k, ++covered) {
                    Shape point = slice.index;
                    point[*slice.down] = rows.first + k / columns.count;
                    if (slice.across) {
                        point[*slice.across] = columns.first + k % columns.count;
                    }
                    inside.push_back(numbers[std::inner_product(point.begin(), point.end(), strides.begin(), 0L)]);
                }
                const ValueCell& cell = grid.cells[i];
                QCOMPARE(cell.has_nan, std::erase_if(inside, [](double x) { return std::isnan(x); }) > 0);
                QCOMPARE(cell.finite, std::ssize(inside));
                if (!inside.empty()) {
                    QCOMPARE(cell.minimum, std::ranges::min(inside));
                    QCOMPARE(cell.maximum, std::ranges::max(inside));
                    QVERIFY(std::abs(cell.mean - std::reduce(inside.begin(), inside.end()) / inside.size()) < 1e-9);
                }
            }
            QCOMPARE(covered, window.element_count());
        }
    }

    void oneOddValueAmongMillionsShows()
    {
        std::vector<float> numbers(3000 * 3000, 5);
        numbers[1234 * 3000 + 2999] = float(not_a_number);
        numbers[2999 * 3000 + 1] = float(-infinity);
        numbers[31 * 3000 + 31] = 4;
        const LeafSlice subject = subject_of({DType::Float32, {3000, 3000}}, view_of(numbers));
        const auto sample = sampled_grid(subject, subject.slice.whole(), {100, 100});
        QVERIFY(sample && sample->status() == "Sampled");
        QVERIFY(std::ranges::all_of(sample->cells, [](const ValueCell& cell) { return cell.mean == 5; }));

        const ValuePicture picture = picture_of_all(subject, {100, 100});
        QCOMPARE(picture.grid->total.finite, 3000 * 3000 - 2);
        QCOMPARE(picture.marks.size(), 2U);
        QCOMPARE(picture.marks[0].cell, 41 * 100 + 99);
        QCOMPARE(picture.marks[1].kind, ValueMark::Kind::MinusInfinity);
        QCOMPARE(picture.pixels[9900], non_finite_color);
        QCOMPARE(picture.pixels[101], color_at(ColorMap::Sequential, 0));
        QCOMPARE(picture.pixels[102], color_at(ColorMap::Sequential, 1));
        QCOMPARE(picture.grid->read_out(picture.grid->most_striking()),
                 "[1230:1260, 2970:3000]: 5 to 5, mean 5 · holds NaN");

        const ValuePicture line = picture_of_all(subject_of({DType::Float32, {9'000'000}}, view_of(numbers)), {90, 90});
        QCOMPARE(line.line[0]->low, 0.0);
        QCOMPARE(line.line[1]->low, 1.0);
        QCOMPARE(line.marks[0].cell, 37);

        std::stop_source stop;
        const WorkOptions options{.on_progress = [&](const Progress& /*progress*/) { stop.request_stop(); },
                                  .stop = stop.get_token()};
        QVERIFY_THROWS_EXCEPTION(Error, exact_grid(subject, {{1, 2999}, {0, 3000}}, {9, 9}, options));
    }

    void theWidestRangeIsDrawn()
    {
        const std::vector<double> numbers{-1.7e308, 5e-324, 1.7e308, 1.7e308};
        const LeafSlice subject = subject_of({DType::Float64, {2, 2}}, view_of(numbers));
        const ValuePicture picture = picture_of_all(subject, {2, 2});
        QCOMPARE(picture.pixels[0], color_at(ColorMap::Diverging, 0));
        QCOMPARE(picture.pixels[1], color_at(ColorMap::Diverging, 0.5));
        QCOMPARE(labels(picture.scale.ticks(4)), "-1e+308 0 1e+308 ");
        const ValueHistogram histogram = exact_histogram(subject, statistics_of(subject));
        QCOMPARE(histogram.linear.counts.back(), 2U);
        QCOMPARE(histogram.logarithmic.counts.front(), 1U);
        QCOMPARE(histogram.logarithmic.counts.back(), 3U);
    }

    void ticksAreRound()
    {
        QCOMPARE(labels(ValueScale{-0.31, 0.45}.ticks(4)), "-0.2 0 0.2 0.4 ");
        QCOMPARE(labels(ValueScale{0, 1000, 1}.ticks(10)), "0 1 10 100 1000 ");
        QCOMPARE(labels(count_ticks({0, 1.6e6}, 4)), "0 500 k 1 M 1.5 M ");
        QCOMPARE(labels(index_ticks({4'999'999'990, 30}, 3)), "4999999990 5000000000 5000000010 ");
    }

    void readOutsNameTheRank()
    {
        const auto numbers = counting(24);
        const SourcePtr source = CheckpointBuilder(Mesh::parse("tp=2"))
                                     .tensor("w", {DType::Float32, {4, 6}}, view_of(numbers), layout_over({{}, {"tp"}}))
                                     .build();
        LeafSlice subject{source, 0, ValueSlice::usual({4, 6})};
        QCOMPARE(exact_grid(subject, subject.slice.whole(), {9, 9}).read_out(9), "[1, 3] = 9 · rank 1");
        subject.slice.set_down(1);
        const ValueGrid grid = exact_grid(subject, subject.slice.whole(), {3, 2});
        QVERIFY((grid.shards.at(1).window == SliceWindow{{3, 3}, {0, 4}}));
        QCOMPARE(grid.read_out(2), "[0:2, 2:4]: 2 to 9, mean 5.5 · ranks 0, 1");
    }

    void histogramsCountAsNumPyDoes()
    {
        std::vector<float> numbers = counting(1001);
        numbers.push_back(float(infinity));
        const LeafSlice subject = subject_of({DType::Float32, {1002}}, view_of(numbers));
        const ValueHistogram histogram = exact_histogram(subject, statistics_of(subject));
        QCOMPARE(histogram.linear.counts.size(), 100U);
        QCOMPARE(histogram.linear.read_out(0, 1000), "0 to 10: 10 values (1%)");
        QCOMPARE(histogram.linear.counts.back(), 11U);
        QCOMPARE(histogram.logarithmic.counts, (std::vector<std::uint64_t>{1, 2, 4, 8, 16, 32, 64, 128, 256, 489}));
        QCOMPARE(histogram.status(histogram.logarithmic), "Exact · not drawn: 1 infinity, 1 zero");

        const std::vector<std::int8_t> small{-1, 2, 2};
        const LeafSlice integers = subject_of({DType::Int8, {3}}, view_of(small));
        QCOMPARE(exact_histogram(integers, statistics_of(integers)).linear.counts,
                 (std::vector<std::uint64_t>{1, 0, 0, 2}));
    }

    void everyDTypeIsCountedAndExportedExactly()
    {
        const Scratch scratch;
        for (const DType dtype : all_dtypes()) {
            const std::size_t item = item_bytes(dtype);
            std::vector<std::byte> bytes = noise(256 * item);
            for (std::byte& byte : bytes) {
                byte &= std::byte((1U << (dtype == DType::Bool ? 1 : std::min(width_bits(dtype), 8))) - 1);
            }
            const LeafSlice subject = subject_of({dtype, {8, 32}}, bytes);
            const Statistics statistics = statistics_of(subject);
            const auto counts = exact_histogram(subject, statistics).linear.counts;
            QCOMPARE(std::reduce(counts.begin(), counts.end()),
                     statistics.count() - statistics.nans() - statistics.infinities());

            export_slice(subject, SliceFormat::Npy, scratch / "w.npy");
            const SourcePtr saved = open_checkpoint(scratch / "w.npy");
            const Leaf& leaf = saved->checkpoint().leaves.at(0);
            const bool is_pair = class_of(dtype) == DTypeClass::Packed;
            QCOMPARE(leaf.type->shape, (is_pair ? Shape{8, 32, 2} : Shape{8, 32}));
            const auto written = saved->read(leaf.path);
            for (std::size_t i = 0; i < 256; ++i) {
                const std::byte* element = &written[i * written.size() / 256];
                QCOMPARE(to_double(leaf.type->dtype, element), to_double(dtype, &bytes[i * item]));
                QCOMPARE(is_pair ? to_double(DType::Float32, element + 4) : second_component(leaf.type->dtype, element),
                         second_component(dtype, &bytes[i * item]));
            }
        }
    }

    void anExportIsWholeOrAbsentAndSparesTheSource()
    {
        const Scratch scratch;
        const auto numbers = counting(12);
        LeafSlice subject = subject_of({DType::Float32, {2, 2, 3}}, view_of(numbers));
        subject.source = run_recipe(subject.source, scratch / "saved");
        subject.slice.index[0] = 1;
        subject.slice.set_down(2);
        export_slice(subject, SliceFormat::Csv, scratch / "w.csv");
        QCOMPARE(read_file(scratch / "w.csv"), "6,9\n7,10\n8,11\n");

        std::stop_source stop;
        const WorkOptions options{
            .on_progress = [&](const Progress& progress) { progress.done_bytes > 0 && stop.request_stop(); },
            .stop = stop.get_token()};
        QVERIFY_THROWS_EXCEPTION(Error, export_slice(subject, SliceFormat::Npy, scratch / "w.csv", options));
        QCOMPARE(read_file(scratch / "w.csv"), "6,9\n7,10\n8,11\n");

        std::filesystem::create_symlink(scratch / "w.csv", scratch / "saved/link");
        for (const char* name : {"saved", "saved/w.csv", "saved/link", "."}) {
            QVERIFY_THROWS_EXCEPTION(Error, export_slice(subject, SliceFormat::Csv, scratch / name));
        }
        QCOMPARE(names_in(scratch.path()), (std::vector<std::string>{"saved", "w.csv"}));
    }
};

SHARDSCOPE_SUITE(ValuesTest)

} // namespace
} // namespace shardscope::test

#include "values_test.moc"
