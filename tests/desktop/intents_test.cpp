#include "core/formats/open.hpp"
#include "core/model/json.hpp"
#include "core/run/recipe_file.hpp"
#include "core/session/intent.hpp"
#include "gui/desktop/jobs/job_list.hpp"
#include "gui/desktop/planning/fix_bar.hpp"
#include "gui/desktop/planning/plan_tab.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/models.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QProcess>
#include <QPushButton>
#include <QSpinBox>

#include <nlohmann/json.hpp>

#include <bit>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace shardscope::test {
namespace {

Json intent_script()
{
    return parse_json(read_file(project_file("tests/web/intents.json")));
}

void make_intent_files(const Json& files, const std::filesystem::path& folder)
{
    for (const auto& [name, content] : files.items()) {
        std::filesystem::create_directories((folder / name).parent_path());
        if (!name.ends_with(".safetensors")) {
            write_file(folder / name, content.dump());
            continue;
        }
        NamedNumbers tensors;
        for (const auto& [path, tensor] : content.items()) {
            tensors[path] = {tensor[0].get<Shape>(), tensor[1].get<std::vector<float>>()};
        }
        write_numbers(folder / name, tensors);
    }
}

void open_for_intent(Driver& user, const std::filesystem::path& path, const QString& intent)
{
    user.window.resize(1280, 720);
    user.window.open(path.c_str());
    settle();
    user.click("intent_" + intent);
}

void browse_to(const Driver& user, const QString& field, const std::filesystem::path& folder)
{
    user.click("browse_" + field);
    user.choose(folder);
}

/// By the arrow keys.
void pick_value(const Driver& user, const QString& field, const QString& value)
{
    auto* box = user.find<QComboBox>(field);
    const int steps = box->findData(value) - box->currentIndex();
    for (int i = 0; i < qAbs(steps); ++i) {
        QTest::keyClick(box, steps > 0 ? Qt::Key_Down : Qt::Key_Up);
    }
    settle();
    QCOMPARE(user.find<QComboBox>(field)->currentData().toString(), value);
}

void step_to_number(const Driver& user, const QString& field, int number)
{
    auto* spin = user.find<QSpinBox>(field);
    const int steps = number - spin->value();
    for (int i = 0; i < qAbs(steps); ++i) {
        QTest::keyClick(spin, steps > 0 ? Qt::Key_Up : Qt::Key_Down);
    }
    settle();
}

/// All the sentences of the dialog that is open.
QString dialog_text()
{
    QStringList lines;
    for (const QLabel* label : QApplication::activeModalWidget()->findChildren<QLabel*>()) {
        lines << label->text();
    }
    for (const QListWidget* list : QApplication::activeModalWidget()->findChildren<QListWidget*>()) {
        for (int row = 0; row < list->count(); ++row) {
            lines << list->item(row)->text();
        }
    }
    return lines.join('\n');
}

void replay_click(const Driver& user, const Json& click)
{
    const auto action = click[0].get<std::string>();
    const QString field = QString::fromStdString(click[1].get<std::string>());
    if (action == "choose") {
        pick_value(user, field, QString::fromStdString(click[2].get<std::string>()));
    } else if (action == "number") {
        step_to_number(user, field, click[2].get<int>());
    } else if (action == "path") {
        browse_to(user, field, user.scratch / click[2].get<std::string>());
    } else if (action == "name") {
        user.type("name", field);
    } else {
        QVERIFY(action == "tick" || !user.find<QPushButton>("start")->isEnabled());
        user.click(action == "fix" ? "fix_" + field : field);
    }
    QVERIFY2(!dialog_text().contains("--"), qPrintable(dialog_text()));
}

std::vector<float> floats_in(const Source& source, const Leaf& leaf)
{
    if (leaf.type->dtype == DType::Float32) {
        return values_of<float>(source, leaf.path);
    }
    std::vector<float> values;
    for (const std::uint16_t high : values_of<std::uint16_t>(source, leaf.path)) {
        values.push_back(std::bit_cast<float>(std::uint32_t{high} << 16U));
    }
    return values;
}

void check_intent_result(const Json& expect, const std::filesystem::path& opened, const std::filesystem::path& written)
{
    QCOMPARE(names_in(written), expect["files"].get<std::vector<std::string>>());
    const SourcePtr result = open_checkpoint(written, {.step = expect.contains("unchanged")});
    const Checkpoint& tree = result->checkpoint();
    QCOMPARE(tree.mesh.ranks(), expect.value("ranks", 1));
    for (const std::string& path : expect.value("unchanged", std::vector<std::string>())) {
        QCOMPARE(result->read(path), open_checkpoint(opened, {.step = true})->read(path));
    }
    if (expect.contains("tensors")) {
        QCOMPARE(tree.leaves.size(), expect["tensors"].size());
        for (const Leaf& leaf : tree.leaves) {
            const Json& wanted = expect["tensors"].at(leaf.path);
            QCOMPARE(std::string(name_of(leaf.type->dtype)), wanted[0].get<std::string>());
            QCOMPARE(floats_in(*result, leaf), wanted[1].get<std::vector<float>>());
        }
    }
}

/// Gives the exit status of the command on the clipboard.
int run_copied_command()
{
    QProcess shell;
    shell.setWorkingDirectory("/");
    shell.start("sh", {"-c", "PATH=\"$1:$PATH\"; " + QApplication::clipboard()->text(), "sh",
                       QApplication::applicationDirPath() + "/../bin"});
    shell.waitForFinished(-1);
    return shell.exitCode();
}

class IntentsTest : public QObject {
    Q_OBJECT

private slots:
    void each_job_is_done_by_clicking_data()
    {
        QTest::addColumn<int>("position");
        int position = 0;
        for (const Intent& intent : intents()) {
            QTest::newRow(intent.name) << position++;
        }
    }

    void each_job_is_done_by_clicking()
    {
        QFETCH(int, position);
        const Json script = intent_script();
        const Json& job = script["jobs"].at(position);
        const QString intent = QString::fromStdString(job["intent"].get<std::string>());
        Driver user;
        make_intent_files(script["make"], user.scratch.path());
        const auto opened = job.contains("fixture")
                                ? project_file("tests/fixtures/" + job["fixture"].get<std::string>())
                                : user.scratch / job["open"].get<std::string>();
        open_for_intent(user, opened, intent);
        browse_to(user, "folder", user.scratch.path());
        for (const Json& click : job["clicks"]) {
            replay_click(user, click);
        }
        user.photograph("intent-" + intent);
        QVERIFY2(user.find<QPushButton>("start")->isEnabled(), qPrintable(dialog_text()));
        user.click("copy_job");
        user.click("start");
        QTRY_VERIFY(!user.window.findChild<desktop::JobList*>()->is_busy());
        const auto written = user.scratch / job["clicks"].back()[1].get<std::string>();
        check_intent_result(job["expect"], opened, written);

        std::filesystem::remove_all(written);
        QCOMPARE(run_copied_command(), 0);
        check_intent_result(job["expect"], opened, written);
    }

    void the_copied_job_has_its_switches_and_runs_from_any_folder()
    {
        Driver user;
        const Json script = intent_script();
        make_intent_files(script["make"], user.scratch.path());
        write_numbers(user.scratch / "out", {{"old", {{1}, {0}}}});
        const auto before = std::filesystem::current_path();
        std::filesystem::current_path(user.scratch.path());
        const auto go_back = qScopeGuard([&] { std::filesystem::current_path(before); });
        user.window.open("run/step_3/model.safetensors");
        settle();
        user.click("restore");
        QTest::keyClicks(user.find<QPlainTextEdit>("rules"), "adapter lora");
        pick_value(user, "format", "safetensors");
        user.type("destination", "out");
        user.click("fix_overwrite");
        user.click("verify");
        QVERIFY(user.label("plan_remarks").contains("will be replaced"));
        user.click("save_job_recipe");
        user.choose(user.scratch / "recipe.json");
        QVERIFY(
            std::filesystem::path(load_recipe(user.scratch / "recipe.json").computing.adapters.at(0)).is_absolute());
        user.click("copy_job");
        QVERIFY(QApplication::clipboard()->text().endsWith("--to safetensors --overwrite --verify"));

        const QString command = QApplication::clipboard()->text();
        QApplication::clipboard()->setText(command + " --rank-memory 1000 --dry-run --report " +
                                           (user.scratch / "r.html").c_str());
        QCOMPARE(run_copied_command(), 0);
        const QString report = QString::fromStdString(read_file(user.scratch / "r.html"));
        QVERIFY(report.contains("will be replaced") && report.contains("--overwrite --verify --rank-memory 1000"));
        QApplication::clipboard()->setText(command);
        QCOMPARE(run_copied_command(), 0);
        check_intent_result(script["jobs"][3]["expect"], {}, user.scratch / "out");
    }

    void the_mesh_offers_what_fits_and_brings_its_presets()
    {
        Driver user;
        open_for_intent(user, write_model(user.scratch / "base", small_config("qwen3_moe")), "resume");
        QCOMPARE(user.find<QComboBox>("mesh_tp")->count(), 2); // Of 2 key/value heads.
        QCOMPARE(user.find<QComboBox>("mesh_ep")->count(), 3); // 1, 2 and 4 divide 4 experts.
        pick_value(user, "mesh_tp", "2");
        pick_value(user, "mesh_pp", "2");
        QVERIFY2(user.find<QPushButton>("start")->isEnabled(), qPrintable(dialog_text()));
        user.click("copy_job");
        QVERIFY(QApplication::clipboard()->text().endsWith(
            "--mesh dp=1,tp=2,pp=2 --preset llama-fsdp-tp --preset pipeline --to dcp"));
    }

    void an_intent_that_does_not_apply_says_why()
    {
        Driver user;
        make_intent_files(intent_script()["make"], user.scratch.path());
        open_for_intent(user, user.scratch / "lora", "merge");
        QVERIFY(user.label("obstacle_text").contains("itself an adapter"));
        QVERIFY(!user.find<QPushButton>("start")->isEnabled());
    }

    void whole_tensors_need_no_job_to_resume()
    {
        Driver user;
        open_for_intent(user, write_numbers(user.scratch / "state.pt", {{"w", {{1}, {0}}}}, {"--to", "torch"}),
                        "resume");
        QVERIFY(user.label("obstacle_text").contains("any number of ranks"));
    }

    void a_conflict_in_the_plan_tab_has_its_button()
    {
        Driver user;
        user.window.open(project_file("tests/fixtures/steps/verl").c_str());
        settle();
        desktop::reveal_control(user.window.findChild<desktop::PlanTab*>(), "mesh");
        user.type("mesh", "fsdp=3");
        QVERIFY(user.label("verdict").startsWith("✗"));
        user.photograph("plan-fix");
        user.click("fix_per-rank");
        QVERIFY2(user.label("verdict").startsWith("✓"), qPrintable(user.label("verdict")));
    }

    void a_caller_that_cannot_browse_is_held_to_what_it_offers()
    {
        const Scratch scratch;
        make_intent_files(intent_script()["make"], scratch.path());
        const Session session(open_checkpoint_or_plan(scratch / "run"), Face::Page);
        const std::string adapter = scratch / "lora";
        IntentRequest request{.intent = "merge", .values = {{"adapter", adapter}}, .folder = scratch / "out"};
        QVERIFY(intent_form(session.now(), request).recipe.computing.adapters.empty());
        request.candidates = {{adapter, "lora"}};
        QVERIFY(order_intent(session.now(), intent_form(session.now(), request)).can_start());
        request.values["name"] = "../beside";
        QVERIFY(!order_intent(session.now(), intent_form(session.now(), request)).can_start());
    }

    void a_sentence_that_lost_its_parts_names_no_flag()
    {
        for (const Face face : {Face::Window, Face::Page}) {
            QCOMPARE(worded(Message("a--to exists; replace it with --overwrite"), face),
                     "a--to exists; replace it with Overwrite");
        }
    }
};

SHARDSCOPE_SUITE(IntentsTest)

} // namespace
} // namespace shardscope::test

#include "intents_test.moc"
