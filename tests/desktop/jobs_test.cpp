#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "gui/desktop/jobs/job_list.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/letter_files.hpp"
#include "tests/support/models.hpp"
#include "tests/support/suite.hpp"

#include <QAbstractItemModelTester>
#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QTableView>

#include <array>
#include <latch>

namespace shardscope::test {
namespace {

/// Gets a quarter of the way, and stays there until it is cancelled.
Task::Outcome stuck_job(const WorkOptions& work)
{
    work.on_progress({Phase::Copying, 250, 1000});
    std::latch stopped(1);
    const std::stop_callback wake(work.stop, [&] { stopped.count_down(); });
    stopped.wait();
    throw Error(ErrorKind::Cancelled, "cancelled");
}

desktop::JobList& jobs_of(const Driver& user)
{
    return *user.window.findChild<desktop::JobList*>();
}

bool can_start(const Driver& user)
{
    return user.find<QPushButton>("start")->isEnabled();
}

/// On two ranks: `model/embed`, too large for float16, `model/head`, tied to it, and two values.
SourcePtr tied_source()
{
    static constexpr std::array<float, 2> numbers{1, 1e6};
    const auto bytes = std::as_bytes(std::span(numbers));
    const TensorType type{DType::Float32, {2}};
    return CheckpointBuilder(Mesh::parse("2"))
        .tensor("model/embed", type, bytes)
        .leaf({.path = "model/head", .type = type, .tied_to = "model/embed"}, bytes)
        .value("model/depth", std::int64_t{2})
        .value("step", std::int64_t{7})
        .build();
}

class JobsTest : public QObject {
    Q_OBJECT

private slots:
    void converts_a_model_and_asks_for_its_config()
    {
        Driver user;
        const std::string base = write_model(user.scratch / "base");
        user.open(open_checkpoint(base));
        user.photograph("model");
        user.open(open_checkpoint(write_numbers(user.scratch / "bare", small_model())));
        user.click("convert");
        user.find<QComboBox>("layout")->setCurrentText("meta");
        user.type("destination", (user.scratch / "out").c_str());
        QVERIFY(!can_start(user));
        user.photograph("convert-asks");
        user.type("config", base.c_str());
        user.photograph("convert");
        user.click("start");
        QTRY_VERIFY(!jobs_of(user).is_busy());
        QVERIFY(read_numbers(user.scratch / "out").at("output.weight") == small_model().at("lm_head.weight"));
    }

    void reshards_the_ticked_leaves_and_opens_the_result()
    {
        Driver user;
        user.open(small_source());
        user.click_box("optimizer/m");
        user.click("reshard");
        const QAbstractItemModelTester tester(
            QApplication::activeModalWidget()->findChild<QTableView*>("leaves")->model());
        user.type("mesh", "tp=2");
        user.click("verify");
        QTest::keyClicks(user.find<QPlainTextEdit>("rules"), "model.1=-,tp");
        user.type("destination", (user.scratch / "out").c_str());
        QTest::keyClick(user.find<QWidget>("destination"), Qt::Key_Return);
        QTRY_VERIFY(!jobs_of(user).is_busy());
        QVERIFY(user.label("job_status").startsWith("Wrote"));

        const SourcePtr result = open_checkpoint(user.scratch / "out");
        const Checkpoint& written = result->checkpoint();
        QCOMPARE(result->read("model.1.w"), small_source()->read("model.1.w"));
        QCOMPARE(shards_of(written.leaves[written.find("model.1.w")], written.mesh).at(1).box, (Box{{0, 1}, {6, 1}}));
        user.click("open_result");
        QVERIFY(user.rows().contains("[ ] optimizer/m Saved Placeholder"));
    }

    void restores_a_cast_subtree_to_another_format_with_warnings()
    {
        Driver user;
        user.open(tied_source());
        user.click("restore");
        QTest::keyClicks(user.find<QComboBox>("format"), "n");
        user.click("one_of_tied");
        auto* rules = user.find<QPlainTextEdit>("rules");
        QTest::keyClicks(rules, "root model");
        QTest::keyClick(rules, Qt::Key_Return);
        QTest::keyClicks(rules, "cast *=float16");
        user.type("destination", (user.scratch / "out.npz").c_str());
        QVERIFY(user.label("plan_summary").endsWith("Writes whole tensors as npz, from 2 ranks"));
        QVERIFY(user.label("plan_remarks").contains("npz cannot hold 1 value"));
        QVERIFY(user.label("plan_remarks").contains("cannot hold every value"));
        user.photograph("formats");
        user.click("start");
        QTRY_VERIFY(!jobs_of(user).is_busy());
        QVERIFY2(user.label("banner_text").contains("is written, but"), qPrintable(user.label("banner_text")));
        user.photograph("job-done");

        const SourcePtr result = open_checkpoint(user.scratch / "out.npz");
        QCOMPARE(result->checkpoint().format, "npz");
        QCOMPARE(result->checkpoint().leaves.size(), 1U);
        constexpr std::array<std::uint16_t, 2> one_and_infinity{0x3C00, 0x7C00};
        QVERIFY(std::ranges::equal(result->read("embed"), std::as_bytes(std::span(one_and_infinity))));

        user.click("restore");
        QCOMPARE(user.find<QComboBox>("format")->currentText(), "npz");
        QVERIFY(user.find<QAbstractButton>("one_of_tied")->isChecked());
        QCOMPARE(user.find<QPlainTextEdit>("rules")->toPlainText(), "root model\ncast *=float16");
    }

    void the_name_chooses_the_format_and_what_stays_behind_is_shown()
    {
        Driver user;
        write_letters(user.scratch / "in/model.safetensors", {{"w", {1}, "a"}});
        write_file(user.scratch / "in/config.json", "{}");
        user.open(open_checkpoint(user.scratch / "in"));
        user.click("restore");
        user.type("destination", "nothing://bucket/x");
        QVERIFY(!can_start(user));
        user.type("destination", (user.scratch / "out.pt").c_str());
        QVERIFY(user.label("plan_remarks").contains("left behind"));
        user.click("copy_job");
        QVERIFY(QApplication::clipboard()->text().endsWith("--to torch"));
        user.click("start");
        QTRY_VERIFY(!jobs_of(user).is_busy());
        QCOMPARE(open_checkpoint(user.scratch / "out.pt")->checkpoint().format, "torch");

        user.window.open("nothing://bucket/x");
        settle();
        QVERIFY(user.label("banner_text").contains("nothing:// addresses"));
    }

    void a_recipe_is_not_saved_inside_the_source()
    {
        Driver user;
        save_checkpoint(small_source(), user.scratch / "in");
        user.open(open_checkpoint(user.scratch / "in"));
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.choose(user.scratch / "in/recipe.json");
        QVERIFY(user.label("banner_text").contains("lies inside"));
        QVERIFY(!std::filesystem::exists(user.scratch / "in/recipe.json"));
    }

    void the_node_tab_shows_a_tie_from_both_ends()
    {
        Driver user;
        user.open(tied_source());
        user.press(Qt::Key_N, Qt::AltModifier);
        for (const auto& [row, other] : {std::pair("embed", "model/head"), std::pair("head", "model/embed")}) {
            user.click_row(row);
            settle();
            QVERIFY(user.find<QTextEdit>()->toPlainText().contains(other));
        }
    }

    void a_bad_mesh_or_rule_is_explained_while_typing()
    {
        Driver user;
        user.open(small_source());
        user.click("reshard");
        user.type("destination", (user.scratch / "out").c_str());
        user.type("mesh", "dp=0");
        QVERIFY(!can_start(user));
        QVERIFY(user.label("plan_problems_text").contains("dp"));
        user.type("mesh", "3");
        QVERIFY(can_start(user));
        QTest::keyClicks(user.find<QPlainTextEdit>("rules"), "modle=ranks");
        settle();
        QVERIFY(!can_start(user));
        QVERIFY(user.label("plan_problems_text").contains("modle"));
    }

    void an_existing_destination_needs_overwrite()
    {
        Driver user;
        save_checkpoint(small_source(), user.scratch / "out");
        user.open(small_source());
        user.click_box("step");
        user.click("restore");
        user.type("destination", (user.scratch / "out").c_str());
        QVERIFY(!can_start(user));
        QVERIFY2(user.label("plan_problems_text").endsWith("with Overwrite"),
                 qPrintable(user.label("plan_problems_text")));
        user.click("overwrite");
        user.click("start");
        QTRY_VERIFY(!jobs_of(user).is_busy());
        QCOMPARE(open_checkpoint(user.scratch / "out")->checkpoint().leaves.back().kind, LeafKind::Placeholder);
    }

    void shows_progress_and_cancels()
    {
        const Driver user;
        jobs_of(user).start("Restore", "out", stuck_job);
        settle();
        QTRY_COMPARE(user.find<QProgressBar>()->value(), 25);
        QVERIFY(user.label("job_status").endsWith("left"));
        user.click("cancel_job");
        QTRY_VERIFY(user.label("job_status").startsWith("Cancelled"));
    }

    void a_failure_is_a_banner()
    {
        const Driver user;
        jobs_of(user).start("Restore", "out", [](const WorkOptions&) -> Task::Outcome {
            throw Error(ErrorKind::Io, "out: the disk is full");
        });
        QTRY_VERIFY(!jobs_of(user).is_busy());
        QCOMPARE(user.label("banner_text"), "Restore failed: out: the disk is full");
    }

    void closing_during_a_job_asks_first()
    {
        Driver user;
        jobs_of(user).start("Restore", "out", stuck_job);
        QVERIFY(!user.window.close());
        QTest::keyClick(QApplication::activeModalWidget(), Qt::Key_Escape);
        settle();
        QVERIFY(user.window.isVisible() && jobs_of(user).is_busy());
        QVERIFY(!user.window.close());
        user.click("stop_and_close");
        QTRY_VERIFY(!user.window.isVisible());
        QVERIFY(!jobs_of(user).is_busy());
    }
};

SHARDSCOPE_SUITE(JobsTest)

} // namespace
} // namespace shardscope::test

#include "jobs_test.moc"
