#include "core/demo/id_table_demo.hpp"
#include "core/formats/open.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"
#include <QPlainTextEdit>
#include <QTabWidget>

namespace shardscope::test {
namespace {

class IdTablesTest : public QObject {
    Q_OBJECT

private slots:
    void thePanelReportsAndLooksUp()
    {
        Driver driver;
        write_id_table_demo(driver.scratch / "demo");
        driver.open(open_checkpoint(driver.scratch / "demo"));
        auto* tabs = driver.find<QTabWidget>();
        QCOMPARE(tabs->tabText(tabs->count() - 1), "&Id tables");
        tabs->setCurrentIndex(tabs->count() - 1);
        settle();
        const auto report = [&] { return driver.find<QPlainTextEdit>("id_report")->toPlainText(); };
        QVERIFY2(report().contains("item · DistanceLFU · 480 rows") && report().contains("Next to be evicted"),
                 qPrintable(report()));
        driver.type("raw_id", "0");
        QVERIFY2(report().contains("embedding ["), qPrintable(report()));
        driver.photograph("id-tables");
        driver.type("hash_size", "7");
        QVERIFY2(report().contains("a hash size of 7 sends it"), qPrintable(report()));
        driver.type("raw_id", "seven");
        QVERIFY2(report().contains("'seven' is not"), qPrintable(report()));
    }

    void theWindowPlansWithReroutedTables()
    {
        const Scratch scratch;
        write_id_table_demo(scratch / "demo");
        const PlanMaker maker{open_checkpoint_or_plan(scratch / "demo")};
        Recipe recipe{.mesh = Mesh::parse("3")};
        QVERIFY(!maker.preview(recipe)->check().passed());
        recipe.id_hash_sizes = {{"*", demo_hash_size}};
        QVERIFY(maker.preview(recipe)->check().passed());
    }
};

SHARDSCOPE_SUITE(IdTablesTest)

} // namespace
} // namespace shardscope::test

#include "id_tables_test.moc"
