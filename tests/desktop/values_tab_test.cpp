#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/memory_source.hpp"
#include "gui/desktop/tensor/value_plot.hpp"
#include "gui/desktop/tensor/value_table.hpp"
#include "gui/desktop/tensor/values_view.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <QAbstractButton>
#include <QAction>
#include <QComboBox>
#include <QLabel>
#include <QScrollBar>
#include <QSpinBox>
#include <QTabWidget>
#include <QThread>

#include <cmath>
#include <numeric>

namespace shardscope::test {
namespace {

/// Five billion rows of 7, 8 and 9, which notes how it is read.
class TallSource : public Source {
public:
    TallSource() : Source({.leaves = {{.path = "tall", .type = TensorType{DType::UInt8, {5'000'000'000, 3}}}}}) {}

    [[nodiscard]] StoredTensor stored(std::size_t /*leaf*/) const override
    {
        ++(QThread::currentThread() == QCoreApplication::instance()->thread() ? gui_reads : other_reads);
        return single_chunk({5'000'000'000, 3}, {.bytes = owned_bytes("row", "\7\10\11"), .strides = {0, 1}});
    }

    mutable std::atomic<int> gui_reads = 0;
    mutable std::atomic<int> other_reads = 0;
};

void open_values(Driver& driver, const SourcePtr& source, const QString& row)
{
    driver.open(source);
    driver.find<QTabWidget>()->setCurrentIndex(2);
    driver.click_row(row);
    settle();
}

class ValuesTabTest : public QObject {
    Q_OBJECT

private slots:
    void oneNanIsFoundAndShownInTheTable()
    {
        std::vector<float> numbers(2000 * 1500, 0.5F);
        numbers[1777 * 1500 + 33] = std::nanf("");
        Driver driver;
        open_values(driver, CheckpointBuilder().tensor("w", {DType::Float32, {2000, 1500}}, view_of(numbers)).build(),
                    "w");
        QVERIFY(driver.label("values_summary").startsWith("float32[2000, 1500] · 1 NaN · min 0.5"));
        auto* plot = driver.find<desktop::ValuePlot>();
        QTest::keyClick(plot, Qt::Key_P);
        QTRY_COMPARE(driver.label("values_read_out"), "[1777, 33] = nan");
        const SliceWindow near = plot->view();
        QTest::keyClick(plot, Qt::Key_Return);
        settle();
        QTest::keyClick(driver.find<desktop::ValueTable>(), Qt::Key_Right);
        QCOMPARE(driver.label("values_read_out"), "[1777, 34] = 0.5");

        driver.click("show_value_plot");
        QTest::keyClick(plot, Qt::Key_Down, Qt::ShiftModifier);
        QVERIFY(plot->view().rows.first > near.rows.first && plot->view().columns == near.columns);
        driver.click("zoom_all");
        QCOMPARE(plot->view().element_count(), 2000 * 1500);
        driver.click("show_histogram");
        QCOMPARE(driver.find<desktop::ValuePane>()->status(), "Exact · not drawn: 1 NaN");
    }

    void theChosenSliceIsShownAndExported()
    {
        std::vector<std::int32_t> numbers(24);
        std::iota(numbers.begin(), numbers.end(), 0);
        Driver driver;
        open_values(driver, CheckpointBuilder().tensor("w", {DType::Int32, {2, 3, 4}}, view_of(numbers)).build(), "w");
        driver.find<QDoubleSpinBox>("slice_index_0")->stepUp();
        driver.find<QComboBox>("slice_rows")->setCurrentIndex(2);
        settle();
        auto* plot = driver.find<desktop::ValuePlot>();
        QTest::mouseClick(plot, Qt::LeftButton, {}, plot->area().topRight().toPoint() + QPoint(-5, 5));
        QCOMPARE(driver.label("values_read_out"), "[1, 2, 0] = 20");

        const auto save = [&](const QString& action, std::string_view name) {
            driver.find<desktop::ValuesView>()->findChild<QAction*>(action)->trigger();
            driver.choose(driver.scratch / name);
        };
        save("export_csv", "w.csv");
        QCOMPARE(read_file(driver.scratch / "w.csv"), "12,16,20\n13,17,21\n14,18,22\n15,19,23\n");
        save("export_png", "w.png");
        QVERIFY(QImage((driver.scratch / "w.png").c_str()).width() >= plot->width());

        std::filesystem::create_directory(driver.scratch / "other");
        driver.find<desktop::ValuesView>()->protect({driver.scratch / "other"});
        save("export_png", "other/w.png");
        QVERIFY(driver.label("values_notice").contains("lies inside the source"));
        QVERIFY(names_in(driver.scratch / "other").empty());
    }

    void leavesWithNoPictureSayWhatTheyAre()
    {
        const std::vector<std::int64_t> big{9'007'199'254'740'993};
        Driver driver;
        open_values(driver,
                    CheckpointBuilder()
                        .tensor("scalar", {DType::Int64, {}}, view_of(big))
                        .tensor("empty", {DType::Float32, {0, 4}}, {})
                        .value("step", std::int64_t{7})
                        .placeholder("gone")
                        .leaf({.path = "hurt", .damage = "its file is missing"})
                        .leaf({.path = "blob",
                               .kind = LeafKind::Opaque,
                               .type = TensorType{DType::UInt8, {8}},
                               .opaque_type = "Q8_0"},
                              view_of(big))
                        .build(),
                    "step");
        for (const auto& [row, sentence] :
             std::initializer_list<std::pair<QString, QString>>{{"scalar", "'scalar' (int64[]) = 9007199254740993"},
                                                                {"empty", "float32[0, 4], which has no elements"},
                                                                {"step", "(int) = 7"},
                                                                {"gone", "is a Placeholder"},
                                                                {"hurt", "cannot be read: its file is missing"},
                                                                {"blob", "is opaque (Q8_0)"}}) {
            driver.click_row(row);
            settle();
            QVERIFY2(driver.label("values_message").contains(sentence), qPrintable(driver.label("values_message")));
        }
    }

    void billionsOfRowsAreReadOffTheGuiThreadAndOnlyWhileShown()
    {
        const auto source = std::make_shared<TallSource>();
        desktop::ValuesView view;
        view.resize(600, 300);
        view.show_leaf(source, 0);
        settle();
        QCOMPARE(source->other_reads.load(), 0);

        view.show();
        QCOMPARE(view.size(), QSize(600, 300));
        QTRY_VERIFY(view.findChild<desktop::ValuePlot*>()->status().startsWith("Sampled"));
        view.findChild<QAbstractButton*>("show_value_table")->click();
        auto* table = view.findChild<desktop::ValueTable*>();
        const auto* read_out = view.findChild<QLabel*>("values_read_out");
        QTest::keyClick(table, Qt::Key_End, Qt::ControlModifier);
        QTRY_COMPARE(read_out->text(), "[4999999999, 2] = 9");
        const auto* bar = table->findChild<QScrollBar*>();
        QCOMPARE(bar->value(), bar->maximum());
        table->go_to(*parse_place(ValueSlice::usual({5'000'000'000, 3}), "4294967296, -2"));
        QTRY_COMPARE(read_out->text(), "[4294967296, 1] = 8");

        view.hide();
        settle();
        QVERIFY(view.findChild<QLabel*>("values_summary")->text().endsWith("computing statistics…"));
        QCOMPARE(source->gui_reads.load(), 0);
    }
};

SHARDSCOPE_SUITE(ValuesTabTest)

} // namespace
} // namespace shardscope::test

#include "values_tab_test.moc"
