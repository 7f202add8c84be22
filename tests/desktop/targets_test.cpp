#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/run/recipe_file.hpp"
#include "gui/desktop/jobs/job_list.hpp"
#include "gui/desktop/planning/plan_model.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"

#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTableView>

#include <array>

namespace shardscope::test {
namespace {

using desktop::PlanModel;

constexpr std::array<float, 16> zeros{};
constexpr std::array<float, 2> head_numbers{40, 41};

CheckpointBuilder wanted_tree(const Shape& first, const Shape& second)
{
    CheckpointBuilder builder;
    for (const auto& [path, shape] : {std::pair("net.0.w", first), {"net.1.w", second}, {"head", Shape{2}}}) {
        builder.tensor(path, {DType::Float32, shape}, std::as_bytes(std::span(zeros).first(element_count(shape))));
    }
    return builder;
}

/// Opens small_source() from disk, with a target that calls `model` `net` and has a `head`.
void open_with_target(Driver& user, const Shape& first = {6, 2}, const Shape& second = {6, 2})
{
    save_checkpoint(small_source(), user.scratch / "base");
    save_checkpoint(wanted_tree(first, second).build(), user.scratch / "wanted");
    user.open(open_checkpoint(user.scratch / "base"));
    user.press(Qt::Key_P, Qt::AltModifier);
    user.click("like_folder");
    user.choose(user.scratch / "wanted");
}

/// "path | verdict | origin" for each row on show.
QStringList leaves(const Driver& user)
{
    const QAbstractItemModel* model = user.find<QTableView>("leaves")->model();
    QStringList lines;
    for (int row = 0; row < model->rowCount(); ++row) {
        const auto cell = [&](int column) { return model->index(row, column).data().toString(); };
        lines << cell(PlanModel::PathColumn) + " | " + cell(PlanModel::VerdictColumn) + " | " +
                     cell(PlanModel::OriginColumn);
    }
    return lines;
}

void click_leaf(const Driver& user, int row)
{
    auto* table = user.find<QTableView>("leaves");
    QTest::mouseClick(table->viewport(), Qt::LeftButton, {}, table->visualRect(table->model()->index(row, 0)).center());
}

void add_rule(const Driver& user, const QString& line)
{
    auto* rules = user.find<QPlainTextEdit>("rules");
    QTest::keyClick(rules, Qt::Key_End, Qt::ControlModifier);
    QTest::keyClick(rules, Qt::Key_Return);
    QTest::keyClicks(rules, line);
    settle();
}

SourcePtr restore(const Driver& user)
{
    user.click("restore");
    user.type("destination", (user.scratch / "out").c_str());
    user.click("start");
    static_cast<void>(QTest::qWaitFor([&] { return !user.window.findChild<desktop::JobList*>()->is_busy(); }));
    return open_checkpoint(user.scratch / "out");
}

class TargetsTest : public QObject {
    Q_OBJECT

private slots:
    void a_suggestion_and_a_further_source_fill_the_target()
    {
        Driver user;
        open_with_target(user);
        QCOMPARE(user.find<QAbstractButton>("show_missing")->text(), "missing (3)");
        QVERIFY(user.label("suggestion").endsWith("2 more leaves: 'model.0.w' becomes 'net.0.w'"));
        user.photograph("target");
        user.click("accept_suggestion");
        QVERIFY(leaves(user).contains("net.1.w | load | base: model.1.w"));
        user.click("show_missing");
        QCOMPARE(leaves(user), QStringList{"head | missing | no source"});

        save_checkpoint(
            CheckpointBuilder().tensor("top", {DType::Float32, {2}}, std::as_bytes(std::span(head_numbers))).build(),
            user.scratch / "heads");
        user.click("fallback_folder");
        user.choose(user.scratch / "heads");
        add_rule(user, "rename top=head");
        QCOMPARE(leaves(user), QStringList{});
        user.click("show_all");
        QVERIFY(leaves(user).contains("head | load | heads: top"));
        user.photograph("sources");
        const SourcePtr result = restore(user);
        QCOMPARE(result->read("net.1.w"), small_source()->read("model.1.w"));
        QVERIFY(std::ranges::equal(result->read("head"), std::as_bytes(std::span(head_numbers))));
    }

    void a_rename_is_matched_while_it_is_typed()
    {
        Driver user;
        open_with_target(user);
        std::filesystem::remove_all(user.scratch / "wanted"); // It is open, and is not opened again.
        user.type("rename", "(model=net");
        QVERIFY(user.label("plan_problems_text").contains("(model"));
        user.type("rename", "model.0=net.0");
        QCOMPARE(user.find<QAbstractButton>("show_load")->text(), "load (1)");
        user.type("rename", "model=net");
        QCOMPARE(user.find<QAbstractButton>("show_load")->text(), "load (2)");
        user.find<QLineEdit>("rename")->setFocus();
        user.press(Qt::Key_Return);
        QCOMPARE(user.find<QPlainTextEdit>("rules")->toPlainText(), "rename model=net");
        QCOMPARE(user.find<QLineEdit>("rename")->text(), "");
        user.click("strict");
        QVERIFY(leaves(user).contains("step | conflict | base: step"));
    }

    void a_missing_leaf_stays_a_placeholder_beside_the_ticks()
    {
        Driver user;
        open_with_target(user);
        user.click("accept_suggestion");
        click_leaf(user, 0);
        user.click("make_placeholder");
        user.click_box("step");
        const QString placeholder = "head | placeholder | no source";
        QVERIFY(leaves(user).contains(placeholder));
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.choose(user.scratch / "recipe.json");
        QVERIFY(load_recipe(user.scratch / "recipe.json").marks ==
                (std::vector<Mark>{{.pattern = "step"}, {.pattern = "head$"}}));
        user.press(Qt::Key_S, Qt::ControlModifier | Qt::ShiftModifier);
        user.choose(user.scratch / "plan.json");

        user.tree()->setFocus();
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QVERIFY(leaves(user).contains(placeholder));
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QVERIFY(leaves(user).contains("head | missing | no source"));
        user.press(Qt::Key_L, Qt::ControlModifier);
        user.choose(user.scratch / "recipe.json");
        QVERIFY(leaves(user).contains(placeholder) && user.rows().contains("[ ] step Placeholder"));

        user.window.open((user.scratch / "plan.json").c_str());
        settle();
        QVERIFY(user.label("plan_file").contains("plan.json"));
        user.click("plan_afresh");
        QVERIFY(leaves(user).contains(placeholder) && user.rows().contains("[ ] step Placeholder"));
        const SourcePtr result = restore(user);
        QCOMPARE(result->checkpoint().leaves[result->checkpoint().find("head")].kind, LeafKind::Placeholder);
    }

    void a_loaded_mark_that_also_names_the_target_is_not_respelt()
    {
        Driver user;
        open_with_target(user);
        Recipe recipe{.marks = {{Mark::Action::Only, "model"}}, .like = user.scratch / "wanted"};
        apply_option(recipe, "rename", "model=net");
        save_recipe(recipe, user.scratch / "recipe.json");
        user.press(Qt::Key_L, Qt::ControlModifier);
        user.choose(user.scratch / "recipe.json");
        QVERIFY(leaves(user).contains("head | placeholder | no source"));
        QVERIFY(user.label("verdict").startsWith("✓"));
    }

    void padded_transposed_and_missing_leaves_are_drawn()
    {
        Driver user;
        open_with_target(user, {8, 2}, {2, 6});
        add_rule(user, "rename model=net");
        QCOMPARE(user.find<QAbstractButton>("show_conflict")->text(), "conflict (2)");
        add_rule(user, "resize net.0=like");
        add_rule(user, "transpose net.1=1,0");
        const QStringList readings{"", "Zeros fill 4 elements of it.", "holds [0:2, 0:6]"};
        for (int row = 0; row < readings.size(); ++row) {
            user.press(Qt::Key_L, Qt::AltModifier);
            click_leaf(user, row);
            QTest::keyClick(user.find<QTableView>("leaves"), Qt::Key_Return);
            settle();
            QVERIFY(user.label("map_title").startsWith(QStringList{"head", "net.0.w", "net.1.w"}[row]));
            QVERIFY2(user.label("reading").contains(readings[row]), qPrintable(user.label("reading")));
        }
    }

    void a_target_that_cannot_be_opened_is_explained()
    {
        Driver user;
        open_with_target(user);
        user.type("like", (user.scratch / "absent").c_str());
        QTest::keyClick(user.find<QLineEdit>("like"), Qt::Key_Return);
        settle();
        QVERIFY(user.label("plan_problems_text").contains("absent"));
        user.find<QLineEdit>("like")->selectAll();
        QTest::keyClick(user.find<QLineEdit>("like"), Qt::Key_Delete);
        settle();
        QVERIFY(user.label("verdict").startsWith("✓"));
    }
};

SHARDSCOPE_SUITE(TargetsTest)

} // namespace
} // namespace shardscope::test

#include "targets_test.moc"
