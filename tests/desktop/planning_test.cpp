#include "core/formats/open.hpp"
#include "core/plan/planner.hpp"
#include "core/run/job.hpp"
#include "core/run/plan_file.hpp"
#include "core/session/reshard_fields.hpp"
#include "gui/desktop/planning/rank_charts.hpp"
#include "gui/desktop/planning/shard_map_view.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"

#include <QApplication>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSpinBox>

namespace shardscope::test {
namespace {

/// small_source() with its six rows on three ranks, as a checkpoint on disk.
SourcePtr on_three_ranks(const Driver& user)
{
    const SourcePtr whole = small_source();
    run_job(make_plan(whole->checkpoint(), with_reshard_fields({}, {.mesh = "3", .rules = "*=ranks"})), {whole},
            user.scratch / "three");
    return open_checkpoint(user.scratch / "three");
}

void plan_for_two_ranks(Driver& user)
{
    user.open(on_three_ranks(user));
    user.press(Qt::Key_P, Qt::AltModifier);
    user.type("mesh", "2");
}

void point_at(const Driver& user, const char* name, int part)
{
    auto* chart = user.find<desktop::Chart>(name);
    QTest::mouseClick(chart, Qt::LeftButton, {}, chart->part_rect(part).center().toPoint());
}

/// Opens a plan for two ranks in which the first row of `model.1.w` and the last of `optimizer/m` are not written.
void open_plan_with_gaps(Driver& user)
{
    Plan plan = make_plan(on_three_ranks(user)->checkpoint(), with_reshard_fields({}, {.mesh = "2"}));
    plan.entries[1].pieces[0].from = plan.entries[1].pieces[0].to = {{1, 0}, {5, 2}};
    plan.entries[2].pieces[0].from = plan.entries[2].pieces[0].to = {{0, 0}, {5, 2}};
    save_plan(plan, user.scratch / "out", user.scratch / "plan.json");
    user.window.open((user.scratch / "plan.json").c_str());
    settle();
}

class PlanningTest : public QObject {
    Q_OBJECT

private slots:
    void pointing_at_a_new_shard_lights_what_it_reads()
    {
        Driver user;
        plan_for_two_ranks(user);
        QVERIFY(user.label("verdict").startsWith("✓ Every element"));
        user.click_row("optimizer/m");
        settle();
        QVERIFY(user.label("map_title").startsWith("optimizer/m"));
        auto* map = user.find<desktop::ShardMapView>();
        point_at(user, "shard_map", 0);
        QCOMPARE(map->lit(), (std::vector<Box>{{{0, 0}, {2, 2}}, {{2, 0}, {1, 2}}}));
        QTest::keyClick(map, Qt::Key_Down);
        QCOMPARE(map->lit(), (std::vector<Box>{{{3, 0}, {1, 2}}, {{4, 0}, {2, 2}}}));
        QVERIFY(user.label("reading").contains("from saved ranks 1–2"));
    }

    void the_matrix_and_the_bars_read_out()
    {
        Driver user;
        plan_for_two_ranks(user);
        point_at(user, "traffic", 5);
        QCOMPARE(user.label("readout"), "Saved rank 2 → new rank 1: 48 B"); // two rows of three tensors
        point_at(user, "loads", 0);
        QCOMPARE(user.label("readout"), "New rank 0 loads 72 B");
    }

    void a_plan_over_the_rank_memory_cannot_start()
    {
        Driver user;
        plan_for_two_ranks(user);
        user.type("rank_memory", "71");
        QVERIFY(user.label("verdict").startsWith("✗"));
        user.click("reshard");
        user.type("destination", (user.scratch / "out").c_str());
        QVERIFY(!user.find<QPushButton>("start")->isEnabled());
        user.type("rank_memory", "72");
        QVERIFY(user.find<QPushButton>("start")->isEnabled());
    }

    void typing_in_one_field_is_one_step_to_undo()
    {
        Driver user;
        plan_for_two_ranks(user);
        user.type("mesh", "ranks=12");
        QVERIFY(user.label("plan_summary").endsWith("12 ranks"));
        user.tree()->setFocus();
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(user.find<QLineEdit>("mesh")->text(), "");
        QVERIFY(user.label("plan_summary").contains("Keeps the saved layout"));
    }

    void a_bad_rule_takes_the_verdict_away()
    {
        Driver user;
        plan_for_two_ranks(user);
        QTest::keyClicks(user.find<QPlainTextEdit>("rules"), "plaec step=1");
        settle();
        QVERIFY(user.label("verdict").startsWith("✗"));
        QVERIFY(user.label("plan_problems_text").contains("'place'"));
    }

    void the_tree_shows_what_one_rank_has()
    {
        Driver user;
        plan_for_two_ranks(user);
        QTest::keyClicks(user.find<QPlainTextEdit>("rules"), "place optimizer=1");
        settle();
        QTest::keyClick(user.find<QSpinBox>("view_as_rank"), Qt::Key_Up);
        settle();
        QVERIFY(!user.row("optimizer/m").isValid());
        QCOMPARE(user.label("hint"), "New rank 0 has 3 leaves and loads 48 B");
        QTest::keyClick(user.find<QSpinBox>("view_as_rank"), Qt::Key_Up);
        settle();
        QCOMPARE(user.row("optimizer/m").siblingAtColumn(static_cast<int>(Column::Extent)).data(), "[0:6, 0:2]");
        QCOMPARE(user.row("1.w").siblingAtColumn(static_cast<int>(Column::Extent)).data(), "[3:6, 0:2]");
    }

    void a_saved_plan_opens_with_its_choices()
    {
        Driver user;
        plan_for_two_ranks(user);
        user.click_box("optimizer/m");
        user.press(Qt::Key_S, Qt::ControlModifier | Qt::ShiftModifier);
        user.choose(user.scratch / "plan.json");
        user.open(small_source());
        user.window.open((user.scratch / "plan.json").c_str());
        settle();
        QVERIFY(user.label("plan_file").contains("plan.json"));
        QVERIFY(user.label("verdict").startsWith("✓"));
        QCOMPARE(user.find<QLineEdit>("mesh")->text(), "2");
        QVERIFY(user.rows().contains("[ ] optimizer/m Placeholder"));
    }

    void a_problem_leads_to_its_tensor_and_shard()
    {
        Driver user;
        open_plan_with_gaps(user);
        QCOMPARE(user.label("verdict"), "✗ The plan cannot run: 2 problems");
        QVERIFY(user.label("reading").startsWith("New rank 0"));
        auto* problems = user.find<QListWidget>("problems");
        QTest::mouseClick(problems->viewport(), Qt::LeftButton, {},
                          problems->visualItemRect(problems->item(1)).center());
        settle();
        QCOMPARE(user.tree()->currentIndex(), user.row("optimizer/m"));
        QVERIFY(user.label("reading").startsWith("New rank 1"));
        QVERIFY(user.label("reading").endsWith("Nothing fills 2 elements of it."));
    }

    void a_broken_plan_cannot_start_until_it_is_made_afresh()
    {
        Driver user;
        open_plan_with_gaps(user);
        user.click("reshard");
        QVERIFY(!user.find<QPushButton>("start")->isEnabled());
        QTest::keyClick(QApplication::activeModalWidget(), Qt::Key_Escape);
        settle();
        user.click("plan_afresh");
        user.click("reshard");
        QVERIFY(user.find<QPushButton>("start")->isEnabled());
    }

    void a_plan_without_its_source_is_a_banner()
    {
        Driver user;
        open_plan_with_gaps(user);
        std::filesystem::remove_all(user.scratch / "three");
        user.window.open((user.scratch / "plan.json").c_str());
        settle();
        QVERIFY(user.label("banner_text").contains("plan.json") && user.label("banner_text").contains("three"));
    }
};

SHARDSCOPE_SUITE(PlanningTest)

} // namespace
} // namespace shardscope::test

#include "planning_test.moc"
