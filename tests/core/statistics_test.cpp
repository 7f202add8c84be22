#include "core/formats/memory_source.hpp"
#include "core/inspect/statistics.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <cmath>
#include <numeric>

namespace shardscope::test {
namespace {

Statistics of(const std::vector<double>& numbers)
{
    Statistics statistics;
    statistics.add(DType::Float64, view_of(numbers));
    return statistics;
}

class StatisticsTest : public QObject {
    Q_OBJECT

private slots:
    void specialsAreCountedAndLeftOut()
    {
        const Statistics found = of({3, NAN, -0.0, INFINITY, -4, -INFINITY, 0, 1});
        QCOMPARE((std::vector{found.count(), found.zeros(), found.nans(), found.infinities()}),
                 (std::vector<std::uint64_t>{8, 2, 1, 2}));
        QCOMPARE((std::vector{found.minimum(), found.maximum(), found.mean()}), (std::vector<double>{-4, 3, 0}));
        QCOMPARE(found.norm(), std::sqrt(26.0));
        QCOMPARE(found.deviation(), std::sqrt(26.0 / 5));
        QVERIFY(std::isnan(of({NAN}).mean()) && std::isnan(of({}).maximum()));
    }

    void aLargeMeanDoesNotDrownTheDeviation()
    {
        std::vector<double> numbers(100'002);
        for (std::size_t i = 0; i < numbers.size(); ++i) {
            numbers[i] = i % 2 == 0 ? 1e12 + 1 : 1e12 - 1;
        }
        QCOMPARE(of(numbers).deviation(), 1.0);
        QVERIFY(of(std::vector(5000, 0.1)).deviation() == 0 && of(std::vector(5000, 0.1)).mean() == 0.1);
    }

    void squaresOutsideFloat64DoNoHarm()
    {
        for (const double unit : {1e307, 1e200, 1e-200, 1e-305}) {
            const Statistics found = of({3 * unit, -4 * unit});
            QCOMPARE(found.norm() / unit, 5.0);
            QCOMPARE(found.deviation() / unit, 3.5);
        }
        QCOMPARE(of(std::vector(100, 1.5e308)).mean(), 1.5e308);
    }

    void oneNanIsPinnedToItsRankInATensorOfManySlabs()
    {
        constexpr std::int64_t side = 1500;
        std::vector<float> numbers(side * side);
        std::iota(numbers.begin(), numbers.end(), 0.0F);
        numbers[1400 * side + 3] = NAN;
        const SourcePtr source =
            CheckpointBuilder(Mesh::parse("dp=2,tp=2"))
                .value("step", std::int64_t{1})
                .tensor("w", {DType::Float32, {side, side}}, view_of(numbers), layout_over({{"dp"}, {"tp"}}))
                .build();
        const auto results = gather_statistics(*source, std::vector<std::size_t>{0, 1}, true);
        QCOMPARE(results.size(), 1U);
        QCOMPARE(results[0].whole.count(), std::uint64_t{side * side});
        QCOMPARE(results[0].shards.size(), 4U);
        for (const auto& [shard, statistics] : results[0].shards) {
            QCOMPARE(statistics.nans(), shard.rank == 2 ? 1U : 0U);
            QCOMPARE(statistics.minimum(), static_cast<double>(shard.box.offset[0] * side + shard.box.offset[1]));
            QCOMPARE(statistics.maximum(), static_cast<double>((shard.box.end(0) - 1) * side + shard.box.end(1) - 1));
        }
    }
};

SHARDSCOPE_SUITE(StatisticsTest)

} // namespace
} // namespace shardscope::test

#include "statistics_test.moc"
