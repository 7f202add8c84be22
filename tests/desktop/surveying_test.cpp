#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/run/job.hpp"
#include "gui/desktop/tree/treemap_view.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QHeaderView>
#include <QListWidget>
#include <QMenu>
#include <QPushButton>
#include <QSettings>
#include <QTextEdit>

namespace shardscope::test {
namespace {

QString cell(const Driver& user, const QString& row, Column column)
{
    return user.row(row).siblingAtColumn(static_cast<int>(column)).data().toString();
}

void click_title(const Driver& user, Column column)
{
    const QHeaderView* header = user.tree()->header();
    const int section = static_cast<int>(column);
    QTest::mouseClick(header->viewport(), Qt::LeftButton, {}, {header->sectionViewportPosition(section) + 20, 8});
    settle();
}

class SurveyingTest : public QObject {
    Q_OBJECT

private slots:
    void two_clicks_find_the_layer_and_the_rank()
    {
        const std::array<float, 4> sound{1, 2, 3, 4};
        const std::array<float, 4> blown{1, 2, std::numeric_limits<float>::quiet_NaN(), 8};
        CheckpointBuilder builder(Mesh::parse("4"));
        for (int layer = 0; layer < 40; ++layer) {
            builder.tensor("h." + std::to_string(layer), {DType::Float32, {4}},
                           std::as_bytes(std::span(layer == 37 ? blown : sound)), layout_over({{"ranks"}}));
        }
        Driver user;
        user.open(builder.build());
        user.type("filter", "h.1");
        QTRY_COMPARE(user.rows().size(), 12);
        user.click("scan");
        auto* alarms = user.find<QListWidget>("alarms");
        QCOMPARE(alarms->item(0)->text(), "'h.37' has 1 NaN on rank 2");
        QTest::mouseClick(alarms->viewport(), Qt::LeftButton, {}, {20, 5});
        QTRY_COMPARE(user.tree()->currentIndex().data(), "37");
        QCOMPARE(user.rows().filter("NaN"), (QStringList{"[x] h NaN", "  [x] 37 NaN"}));
        QCOMPARE(cell(user, "h", Column::Maximum), "8");
        QVERIFY(!user.tree()->isColumnHidden(static_cast<int>(Column::NaNs)));
        user.press(Qt::Key_N, Qt::AltModifier);
        QVERIFY(user.find<QTextEdit>()->toPlainText().contains("1 NaN on rank 2"));
        click_title(user, Column::Maximum);
        QCOMPARE(user.rows().at(1), "  [x] 37 NaN");
        QVERIFY(user.tree()->isExpanded(user.row("h")));
    }

    void a_cancelled_scan_changes_nothing()
    {
        Driver user;
        user.open(small_source());
        user.find<QPushButton>("scan")->click();
        QCOMPARE(user.find<QPushButton>("close_survey")->text(), "Cancel");
        user.find<QPushButton>("close_survey")->click();
        settle();
        QCOMPARE(cell(user, "model", Column::Mean), "");
        user.press(Qt::Key_F5);
        QCOMPARE(cell(user, "model", Column::Mean), "5.5");
    }

    void damage_that_only_reading_shows_can_be_marked_and_unmarked()
    {
        Driver user;
        const std::string_view data = "bytes to be found in the file";
        const TensorType type{DType::UInt8, {std::ssize(data)}};
        save_checkpoint(
            CheckpointBuilder().tensor("w", type, std::as_bytes(std::span(data))).value("step", true).build(),
            user.scratch / "saved");
        const auto file = file_starting_with(user.scratch / "saved", "rank-");
        flip_bit(file, read_file(file).find(data));
        for (const char* reading : {"verify_source", "scan"}) {
            user.open(open_checkpoint(user.scratch / "saved"));
            QCOMPARE(user.rows().last(), "[x] w");
            user.click(reading);
            QVERIFY(user.find<QListWidget>("alarms")->item(0)->text().contains("checksum"));
            QVERIFY(user.label("summary").contains("1 problem"));
            user.click("skip_damaged");
            QVERIFY(!user.label("summary").contains("problem"));
            QCOMPARE(user.rows(), (QStringList{"[x] step", "[ ] w Damaged, Placeholder"}));
            user.press(Qt::Key_Z, Qt::ControlModifier);
            QCOMPARE(user.rows().last(), "[x] w Damaged");
        }
    }

    void the_treemap_goes_in_and_out_by_mouse_and_keys()
    {
        Driver user;
        user.open(small_source());
        user.press(Qt::Key_N, Qt::AltModifier);
        QVERIFY(user.find<QTextEdit>()->toPlainText().startsWith("Whole tree"));
        user.click_row("model");
        settle();
        QVERIFY(user.find<QTextEdit>()->toPlainText().startsWith("model"));
        user.click("up");
        auto* map = user.find<desktop::TreemapView>();
        QTest::mouseClick(map, Qt::LeftButton, {}, map->part_rect(0).center().toPoint());
        settle();
        QCOMPARE(user.tree()->currentIndex().data(), "model");
        QTest::keyClick(map, Qt::Key_Backspace);
        settle();
        QTest::keyClick(map, Qt::Key_End);
        QCOMPARE(user.label("portion"), "optimizer/m: 48 B (33.3%) · 12 elements");
        user.find<QComboBox>("grouping")->setCurrentIndex(1);
        QCOMPARE(map->part_count(), 1);
        user.find<QComboBox>("grouping")->setCurrentIndex(0);
        QTest::keyClick(map, Qt::Key_End);
        QTest::keyClick(map, Qt::Key_Return);
        QCOMPARE(user.tree()->currentIndex().data(), "optimizer/m");
    }

    void paths_are_copied_columns_chosen_and_keys_listed()
    {
        Driver user;
        user.open(small_source());
        user.click_row("1.w");
        user.press(Qt::Key_C, Qt::ControlModifier);
        QCOMPARE(QApplication::clipboard()->text(), "model.1.w");

        const int layout = static_cast<int>(Column::Placement);
        QVERIFY(user.tree()->isColumnHidden(layout));
        QContextMenuEvent right_click(QContextMenuEvent::Mouse, {9, 9}, {9, 9});
        QApplication::sendEvent(user.tree()->header()->viewport(), &right_click);
        auto* menu = user.find<QMenu>();
        menu->actions().at(layout - 1)->trigger();
        menu->close();
        QVERIFY(!user.tree()->isColumnHidden(layout));

        user.press(Qt::Key_F1);
        QVERIFY(user.find<QTextEdit>()->toPlainText().contains("Ctrl+4\nMark damaged as Placeholder"));
    }

    void the_size_of_the_window_is_remembered()
    {
        Driver user;
        user.window.resize(701, 503);
        user.window.close();
        settle();
        const QSize next_day = Driver().window.size();
        QSettings().remove("geometry");
        QCOMPARE(next_day, QSize(701, 503));
    }
};

SHARDSCOPE_SUITE(SurveyingTest)

} // namespace
} // namespace shardscope::test

#include "surveying_test.moc"
