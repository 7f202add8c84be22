#include "core/demo/demo.hpp"
#include "core/formats/open.hpp"
#include "core/model/json.hpp"
#include "core/run/recipe_file.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"

#include <QSignalSpy>
#include <nlohmann/json.hpp>

namespace shardscope::test {
namespace {

class SharedClicksTest : public QObject {
    Q_OBJECT

private slots:
    /// The page's tests name a file, and compare the recipe in it with their own.
    void the_clicks_become_a_recipe()
    {
        Driver user;
        write_demo(user.scratch / "demo");
        user.open(open_checkpoint(user.scratch / "demo"));
        const Json clicks = parse_json(read_file(project_file("tests/web/clicks.json")));
        for (const Json& step : clicks.at("steps")) {
            const auto text = QString::fromStdString(step.at(1));
            if (step.at(0) == "tick") {
                user.tree()->scrollTo(user.row(text));
                user.click_box(text);
            } else if (step.at(0) == "undo") {
                user.tree()->setFocus();
                user.press(Qt::Key_Z, Qt::ControlModifier);
            } else if (step.at(0) == "filter") {
                QSignalSpy chosen(user.window.findChild<desktop::OutlineModel*>(), &desktop::OutlineModel::rows_chosen);
                user.type("filter", text);
                QTRY_VERIFY(!chosen.isEmpty());
            } else {
                user.press(Qt::Key_P, Qt::AltModifier);
                user.type("mesh", text);
            }
        }
        const std::filesystem::path file =
            qEnvironmentVariable("SHARDSCOPE_RECIPE_TO", (user.scratch / "recipe.json").c_str()).toStdString();
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.choose(file);
        const std::vector<Mark> marks{{Mark::Action::Skip, "model/layers.2"},
                                      {Mark::Action::Skip, "optimizer"},
                                      {Mark::Action::Keep, "optimizer/state/lm_head.weight/exp_avg"}};
        QVERIFY2(load_recipe(file).marks == marks, read_file(file).c_str());
        QVERIFY(load_recipe(file).mesh == Mesh::parse("dp=3,tp=2"));
    }
};

SHARDSCOPE_SUITE(SharedClicksTest)

} // namespace
} // namespace shardscope::test

#include "shared_clicks_test.moc"
