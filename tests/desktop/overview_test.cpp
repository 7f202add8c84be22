#include "core/formats/memory_source.hpp"
#include "gui/desktop/document_page.hpp"
#include "gui/desktop/overview/layer_map_view.hpp"
#include "gui/desktop/overview/run_line.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"

#include <QComboBox>
#include <QSignalSpy>
#include <QTabWidget>
#include <QTableView>

#include <array>
#include <span>
#include <string>
#include <vector>

namespace shardscope::test {
namespace {

/// Three layers of q, k and up, each [3, 4], but for layer 1's k, which is `odd`.
SourcePtr three_layers(const std::array<float, 2>& odd)
{
    static constexpr std::array<float, 2> usual{3, 4};
    CheckpointBuilder builder;
    for (const std::string layer : {"0", "1", "2"}) {
        for (const std::string part : {"k_proj", "q_proj", "up_proj"}) {
            builder.tensor("layers." + layer + "." + part, {DType::Float32, {2}},
                           std::as_bytes(std::span(layer == "1" && part == "k_proj" ? odd : usual)));
        }
    }
    return builder.build();
}

constexpr std::array<float, 2> calm_pair{3, 4};
constexpr std::array<float, 2> wild_pair{300, 400};

/// A row of `x` for restored cells and `.` for the others, for each layer.
QString map_ticks(const desktop::LayerMapView& view)
{
    QString ticks;
    for (int part = 0; part < view.part_count(); ++part) {
        ticks += part > 0 && part % 3 == 0 ? " " : "";
        ticks += view.map()->cells[part].sum.tick() == Tick::Restored ? "x" : ".";
    }
    return ticks;
}

class OverviewTest : public QObject {
    Q_OBJECT

private slots:
    void theMapMarksWhatTheTreesRowStandsFor()
    {
        Driver user;
        user.open(three_layers(calm_pair));
        auto* map = user.find<desktop::LayerMapView>();
        QVERIFY(map->marks().empty());
        user.click_row("k_proj");
        settle();
        QCOMPARE(map->marks(), (std::vector{false, true, false, false, true, false, false, true, false}));

        QTest::mouseClick(map, Qt::LeftButton, {}, map->part_rect(1).center().toPoint());
        settle();
        QCOMPARE(map->marks(), (std::vector{false, true, false, false, false, false, false, false, false}));
        QVERIFY(map->chosen());
        user.click_row("q_proj");
        settle();
        QCOMPARE(map->marks(), (std::vector{true, false, false, false, false, false, false, false, false}));
        QVERIFY(!map->chosen());
    }

    void cellsAreChosenAndUntickedByMouse()
    {
        Driver user;
        user.open(three_layers(calm_pair));
        auto* map = user.find<desktop::LayerMapView>();
        const auto middle = [&](int part) { return map->part_rect(part).center().toPoint(); };
        QTest::mouseClick(map, Qt::LeftButton, {}, middle(4));
        settle();
        QCOMPARE(user.tree()->currentIndex().data().toString(), "k_proj");
        QCOMPARE(user.label("map_reading"), "layers.1 · k_proj: 8 B");

        QTest::mousePress(map, Qt::LeftButton, {}, middle(3));
        QTest::mouseMove(map, middle(7));
        QTest::mouseRelease(map, Qt::LeftButton, {}, middle(7));
        user.click("toggle_range");
        QCOMPARE(map_ticks(*map), "xxx ..x ..x");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(map_ticks(*map), "xxx xxx xxx");

        QTest::mouseClick(map, Qt::LeftButton, {}, {middle(2).x(), 5});
        settle();
        QCOMPARE(map_ticks(*map), "xx. xx. xx.");
    }

    void keysDoTheSame()
    {
        Driver user;
        user.open(three_layers(calm_pair));
        auto* map = user.find<desktop::LayerMapView>();
        map->setFocus();
        user.press(Qt::Key_Down);
        user.press(Qt::Key_Right, Qt::ShiftModifier);
        user.press(Qt::Key_Space);
        QCOMPARE(map_ticks(*map), "..x xxx xxx");
        user.press(Qt::Key_End);
        user.press(Qt::Key_Space, Qt::ControlModifier);
        QCOMPARE(map_ticks(*map), "... xx. xx.");
        user.press(Qt::Key_Space, Qt::ShiftModifier);
        QCOMPARE(map_ticks(*map), "... xx. xxx");
    }

    void aRunShowsWhereALayerBlewUp()
    {
        Driver user;
        for (const int step : {1, 2, 3}) {
            save_checkpoint(three_layers(step < 3 ? calm_pair : wild_pair),
                            user.scratch / ("step-" + std::to_string(step)));
        }
        user.window.open(QString::fromStdString(user.scratch / "step-3"));
        settle();
        user.find<QComboBox>("measure")->setCurrentIndex(static_cast<int>(MapMeasure::Norm));
        settle();
        user.click("map_remedy");
        QCOMPARE(user.find<desktop::LayerMapView>()->map()->at(1, 1).text, "500");

        user.click("trace");
        QCOMPARE(user.label("run_reading"), "Last good step: step-2. First bad step: step-3, where the norm of "
                                            "'layers.1.k_proj' grew from 5 to 500");
        const QSignalSpy asked(user.find<desktop::DocumentPage>(), &desktop::DocumentPage::step_requested);
        auto* line = user.find<desktop::RunLine>();
        QTest::mouseClick(line, Qt::LeftButton, {}, line->part_rect(1).center().toPoint());
        QCOMPARE(asked.value(0).value(0).toInt(), 1);
    }

    void aComparisonIsRankedAndColoursTheMap()
    {
        Driver user;
        save_checkpoint(three_layers(calm_pair), user.scratch / "other");
        user.open(three_layers(wild_pair));
        user.press(Qt::Key_C, Qt::AltModifier);
        user.type("compare_with", QString::fromStdString(user.scratch / "other"));
        user.click("compare");
        user.find<QComboBox>("ranking")->setCurrentIndex(static_cast<int>(Ranking::Layers));
        const QAbstractItemModel* rows = user.find<QTableView>("differences")->model();
        QCOMPARE(rows->rowCount(), 1);
        QCOMPARE(rows->index(0, 1).data().toString(), "layers.1");
        QCOMPARE(rows->index(0, 5).data().toString(), "57.2"); // 495 / √75
        user.press(Qt::Key_O, Qt::AltModifier);
        QCOMPARE(user.find<desktop::LayerMapView>()->map()->at(1, 1).text, "99");
    }

    void theTreeKeepsItsWidthInEveryTab()
    {
        Driver user;
        user.window.resize(1280, 720);
        user.open(small_source());
        auto* tabs = user.find<QTabWidget>();
        const int width = user.tree()->width();
        QVERIFY2(width >= 540 && width <= 580, qPrintable(QString::number(width)));
        for (int tab = 0; tab < tabs->count(); ++tab) {
            tabs->setCurrentIndex(tab);
            settle();
            QCOMPARE(user.tree()->width(), width);
        }
    }

    void thePlansLeavesShowWholeNamesAndLeaveTheTreeItsWidth()
    {
        Driver user;
        user.window.resize(1280, 720);
        const char* path = "model.layers.15.post_attention_layernorm.weight";
        user.open(CheckpointBuilder().tensor(path, {DType::Float32, {2}}, std::as_bytes(std::span(calm_pair))).build());
        const int width = user.tree()->width();
        user.find<QTabWidget>()->setCurrentIndex(3);
        user.find<QTabWidget>("plan_views")->setCurrentIndex(1);
        settle();
        const auto* table = user.find<QTableView>("leaves");
        QVERIFY(table->columnWidth(0) > table->fontMetrics().horizontalAdvance(path));
        QCOMPARE(user.tree()->width(), width);
    }
};

SHARDSCOPE_SUITE(OverviewTest)

} // namespace
} // namespace shardscope::test

#include "overview_test.moc"
