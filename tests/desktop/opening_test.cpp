#include "core/run/recipe_file.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/letter_files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QTreeWidget>

namespace shardscope::test {
namespace {

void open(Driver& driver, const std::filesystem::path& path)
{
    driver.window.open(path.c_str());
    settle();
}

/// The options of the command that the window copies.
QString copied_options(const Driver& driver)
{
    driver.click("copy_command");
    return QApplication::clipboard()->text().section("-restored", 1).trimmed();
}

class OpeningTest : public QObject {
    Q_OBJECT

private slots:
    void aStepOpensWholeAndIsWrittenAsItsTrainerDid()
    {
        Driver driver;
        open(driver, project_file("tests/fixtures/steps/trainer"));
        driver.click_box("optimizer");
        QCOMPARE(copied_options(driver), "--step --skip optimizer");
        driver.photograph("step");
        driver.click("restore");
        driver.type("destination", (driver.scratch / "out").c_str());
        driver.find<QComboBox>("format")->setCurrentText("same");
        settle();
        driver.click("start");
        QVERIFY(QTest::qWaitFor([&] { return std::filesystem::exists(driver.scratch / "out/trainer_state.json"); }));
        QVERIFY(!std::filesystem::exists(driver.scratch / "out/optimizer.pt"));
    }

    void aRecipeForTheModelAloneStillFitsItsStep()
    {
        Driver driver;
        open(driver, project_file("tests/fixtures/steps/trainer"));
        save_recipe({.marks = {{Mark::Action::Skip, "transformer.wpe"}}}, driver.scratch / "recipe.json");
        driver.press(Qt::Key_L, Qt::ControlModifier);
        driver.choose(driver.scratch / "recipe.json");
        const QString options = copied_options(driver);
        QVERIFY2(options.contains("--skip model/transformer.wpe") && options.contains("--root model"),
                 qPrintable(options));
    }

    void thePickerOpensAnotherStep()
    {
        Driver driver;
        write_letters(driver.scratch / "step-9/w", {{"old", {1}, "a"}});
        write_letters(driver.scratch / "step-10/w", {{"new", {1}, "b"}});
        write_file(driver.scratch / "step-11/w", "");
        open(driver, driver.scratch.path());
        QCOMPARE(driver.rows(), QStringList{"[x] new"});
        QVERIFY(driver.label("notes").contains("passed over step-11"));
        auto* picker = driver.find<QComboBox>("steps");
        QTest::keyClick(picker, Qt::Key_Down);
        settle();
        QVERIFY(driver.label("banner_text").contains("step-11"));
        QCOMPARE(picker->currentText(), "step-10");
        QTest::keyClick(picker, Qt::Key_Up);
        settle();
        QCOMPARE(driver.rows(), QStringList{"[x] old"});
    }

    void oneShardOffersTheWhole()
    {
        Driver driver;
        open(driver, project_file("tests/fixtures/safetensors/sharded/model/model-00001-of-00002.safetensors"));
        QVERIFY(driver.label("headline").contains("2 leaves"));
        driver.click("open_whole");
        QVERIFY(driver.label("headline").contains("4 leaves"));
    }

    void theLlamaPresetReachesTheCommand()
    {
        Driver driver;
        open(driver, project_file("tests/fixtures/ranks/llama2/model"));
        driver.click("join_ranks");
        QCOMPARE(driver.label("merge_summary"), "12 of 12 rows kept apart.");
        driver.click("llama");
        QCOMPARE(driver.find<QComboBox>("join tok_embeddings.weight")->currentText(), "Dimension 1");
        driver.click("join");
        QVERIFY(driver.label("headline").contains("12 leaves"));
        QCOMPARE(copied_options(driver), "--merge llama");
    }

    void aRowJoinsItsOwnNamesOnly()
    {
        Driver driver;
        for (const char* name : {"rank0", "rank1"}) {
            write_letters(driver.scratch / name,
                          {{"h.0.w", {1, 2}, "ab"}, {"h.1.w", {1, 2}, "cd"}, {"h.0.gate.w", {1, 2}, "ef"}});
        }
        open(driver, driver.scratch.path());
        driver.click("join_ranks");
        driver.click("llama");
        QVERIFY(driver.label("merge_fault_text").contains("not in the Llama layout"));
        driver.find<QComboBox>("join h.*.w")->setCurrentText("Dimension 1");
        QCOMPARE(driver.find<QTreeWidget>()->topLevelItem(0)->text(3), "uint8[1, 4]");
        driver.click("join");
        QCOMPARE(copied_options(driver), "--merge 'h.*.w=1' --merge 'h.0.gate.w$=per-rank'");
    }

    void anUnknownTypeIsNotCalledDamage()
    {
        Driver driver;
        write_unknown_type(driver.scratch / "m");
        open(driver, driver.scratch / "m");
        QCOMPARE(driver.rows(), QStringList{"[x] w Unsupported"});
        QVERIFY(driver.label("banner_text").contains("1 unsupported leaf"));
    }

    void aRecipeJoinsBeforeItMarks()
    {
        Driver driver;
        save_recipe(recipe_of({"--merge", "llama", "--skip", "output"}), driver.scratch / "recipe.json");
        open(driver, project_file("tests/fixtures/ranks/llama3/model"));
        driver.press(Qt::Key_L, Qt::ControlModifier);
        driver.choose(driver.scratch / "recipe.json");
        settle();
        QVERIFY(driver.label("headline").contains("12 leaves"));
        QVERIFY(copied_options(driver).startsWith("--merge llama --skip output"));
    }
};

SHARDSCOPE_SUITE(OpeningTest)

} // namespace
} // namespace shardscope::test

#include "opening_test.moc"
