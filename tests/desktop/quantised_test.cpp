#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/view/tree/survey_text.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/coded_weights.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <QTabWidget>
#include <QTableView>

#include <vector>

namespace shardscope::test {
namespace {

class QuantisedTest : public QObject {
    Q_OBJECT

private slots:
    void valuesAreRealUnlessTheCodesAreAskedFor()
    {
        Driver driver;
        write_q8_block(driver.scratch / "m.gguf");
        driver.open(open_checkpoint(driver.scratch / "m.gguf"));
        driver.find<QTabWidget>()->setCurrentIndex(2);
        driver.click_row("w");
        settle();
        QVERIFY(driver.label("values_caption").startsWith("Real values"));
        QVERIFY(driver.label("values_summary").startsWith("float32[32] · 1 zero · min 0 · max 15.5"));
        driver.click("stored_codes");
        settle();
        QVERIFY(driver.label("values_summary").startsWith("uint8[34] · 2 zeros · min 0 · max 56"));
    }

    void aScanMeasuresRealValuesAndKeepsScalesApart()
    {
        const OpenCheckpoint opened(fp8_layer());
        const Survey survey = Survey(opened.outline).scanned(opened.real);
        QCOMPARE(survey.statistics(root_node).count(), 4U);
        QCOMPARE(survey.statistics(root_node).mean(), 10.5 / 4);
        QCOMPARE(survey.statistics(opened.outline.size() - 1).maximum(), 3.0);
        QCOMPARE(scan_summary(survey),
                 "Scanned 2 tensors, with the real values of 1 quantised weight: none has NaN or infinity.");
    }

    void compareSeesRealValues()
    {
        Driver driver;
        const std::vector<float> weights{0.5F, 0, 0, 0};
        save_checkpoint(CheckpointBuilder().tensor("layer.weight", {DType::Float32, {2, 2}}, view_of(weights)).build(),
                        driver.scratch / "model");
        driver.open(fp8_layer());
        auto* tabs = driver.find<QTabWidget>();
        tabs->setCurrentIndex(tabs->count() - 1);
        driver.type("compare_with", QString::fromStdString(driver.scratch / "model"));
        driver.click("compare");
        QVERIFY(driver.label("diff_verdict").startsWith("Different: 1 changed. In A: Showing the real values"));
        // √(1 + 9 + 144) / 0.5
        QCOMPARE(driver.find<QTableView>("differences")->model()->index(0, 5).data().toString(), "24.8");
        driver.click("compare_stored");
        QCOMPARE(driver.label("diff_verdict"), "Different: 1 retyped, 1 removed.");
    }
};

SHARDSCOPE_SUITE(QuantisedTest)

} // namespace
} // namespace shardscope::test

#include "quantised_test.moc"
