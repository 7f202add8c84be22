#include "core/formats/memory_source.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <QTabWidget>
#include <QTableView>

#include <numeric>
#include <vector>

namespace shardscope::test {
namespace {

class CompareTest : public QObject {
    Q_OBJECT

private slots:
    void differencesAreListedAndThePlanCanBeApplied()
    {
        Driver driver;
        std::vector<float> same(12);
        std::iota(same.begin(), same.end(), 0.0F);
        std::vector<float> moved = same;
        moved[7] += 0.5F;
        save_checkpoint(CheckpointBuilder()
                            .tensor("model.0.w", {DType::Float32, {6, 2}}, view_of(same))
                            .tensor("model.1.w", {DType::Float32, {6, 2}}, view_of(moved))
                            .tensor("optimizer/m", {DType::Float32, {6, 2}}, view_of(same))
                            .build(),
                        driver.scratch / "other");
        driver.open(small_source());
        auto* tabs = driver.find<QTabWidget>();
        tabs->setCurrentIndex(tabs->count() - 1);

        driver.type("compare_with", QString::fromStdString(driver.scratch / "absent"));
        driver.click("compare");
        QVERIFY2(driver.label("diff_verdict").contains("absent"), qPrintable(driver.label("diff_verdict")));

        driver.type("compare_with", QString::fromStdString(driver.scratch / "other"));
        driver.click("compare");
        QCOMPARE(driver.label("diff_verdict"), "Different: 1 changed, 1 removed, 2 same.");
        const QAbstractItemModel* rows = driver.find<QTableView>("differences")->model();
        QCOMPARE(rows->index(0, 4).data().toString(), "0.5 at [3, 1]");
        QVERIFY(driver.label("diff_caption").contains("model.1.w"));

        driver.type("atol", "0.5");
        driver.click_box("step");
        driver.click("apply_plan");
        QCOMPARE(driver.label("diff_verdict"),
                 "Same: 3 leaves within the tolerance. Not compared: 1 Placeholder ('step') in A.");
    }

    void aPathIsNeverSqueezedOutByItsFigures()
    {
        Driver driver;
        driver.window.resize(1280, 720);
        const char* path = "model.layers.15.mlp.down_proj.weight";
        const std::vector<float> zeros(100'000);
        const std::vector<double> thirds(zeros.size(), 1.0 / 3);
        save_checkpoint(CheckpointBuilder().tensor(path, {DType::Float64, {100, 1000}}, view_of(thirds)).build(),
                        driver.scratch / "other");
        driver.open(CheckpointBuilder().tensor(path, {DType::Float32, {100, 1000}}, view_of(zeros)).build());
        auto* tabs = driver.find<QTabWidget>();
        tabs->setCurrentIndex(tabs->count() - 1);
        driver.type("compare_with", QString::fromStdString(driver.scratch / "other"));
        driver.click("compare");
        const auto* table = driver.find<QTableView>("differences");
        const QRect cell = table->visualRect(table->model()->index(0, 1));
        QVERIFY(cell.width() > table->fontMetrics().horizontalAdvance(path));
        QVERIFY(table->viewport()->rect().contains(cell));
    }
};

SHARDSCOPE_SUITE(CompareTest)

} // namespace
} // namespace shardscope::test

#include "compare_test.moc"
