#include "core/demo/id_table_demo.hpp"
#include "core/formats/open.hpp"
#include "core/model/say.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/run/plan_file.hpp"
#include "core/session/job_order.hpp"
#include "tests/support/files.hpp"
#include "tests/support/letter_files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <QRegularExpression>

#include <set>

namespace shardscope::test {
namespace {

/// `a` and `b`, of four bytes each.
OpenCheckpointPtr two_tensors(const Scratch& scratch)
{
    write_letters(scratch / "in.safetensors", {{"a", {4}, "abcd"}, {"b", {4}, "efgh"}});
    return open_checkpoint_or_plan(scratch / "in.safetensors");
}

/// The names that the library's sources give to remedy() and option_name().
std::set<std::string> options_in_messages()
{
    const QRegularExpression call(R"re(\b(?:remedy|option_name)\(\s*"([a-z-]+)")re");
    std::set<std::string> options;
    for (const auto& file : std::filesystem::recursive_directory_iterator(project_file("core"))) {
        if (file.path().extension() == ".cpp" && !file.path().native().starts_with(project_file("core/cli").native())) {
            for (const auto& match : call.globalMatch(QString::fromStdString(read_file(file)))) {
                options.insert(match.captured(1).toStdString());
            }
        }
    }
    return options;
}

class SessionTest : public QObject {
    Q_OBJECT

private slots:
    void typingInOneFieldIsOneStep()
    {
        const Scratch scratch;
        Session session(two_tensors(scratch), Face::Window);
        session.set_settings({.mesh = Mesh::parse("1")}, "mesh");
        session.set_settings({.mesh = Mesh::parse("12")}, "mesh");
        session.set_settings({.mesh = Mesh::parse("12"), .root = "a"}, "rules");
        session.undo();
        QCOMPARE(session.now().settings, Recipe{.mesh = Mesh::parse("12")});
        session.undo();
        QCOMPARE(session.now().settings, Recipe{});
        QVERIFY(!session.now().can_undo && session.now().can_redo);

        session.set_settings({.mesh = Mesh::parse("3")}, "mesh");
        session.set_settings({}, "mesh");
        QVERIFY(!session.now().can_undo && !session.now().can_redo);
    }

    void onlyAnotherRecipeIsPlannedAgain()
    {
        const Scratch scratch;
        const Session session(two_tensors(scratch), Face::Window);
        const PlanPreviewPtr shown = session.now().preview({});
        JobForm form = job_form(session.now(), false);
        for (const char* typed : {"o", "ou", "out"}) {
            form.destination = scratch / typed;
            form.rank_memory_bytes = form.rank_memory_bytes.value_or(7) + 1;
            const JobOrder order = order_job(session.now(), form);
            QCOMPARE(&order.preview->plan(), &shown->plan());
            QVERIFY(order.can_start() && order.preview->check().limits.free_disk_bytes);
        }
        form.format = "npz";
        QCOMPARE(order_job(session.now(), form).preview->plan().target.format, "npz");
    }

    void aLimitRefusesAJobUntilItIsRaised()
    {
        const Scratch scratch;
        const Session session(two_tensors(scratch), Face::Page);
        JobForm form{.destination = scratch / "out", .rank_memory_bytes = 7};
        const JobOrder refused = order_job(session.now(), form);
        QVERIFY(!refused.can_start());
        VERIFY_ERROR(static_cast<void>(refused.work()), ErrorKind::Conflict, "7 B of Rank memory");
        form.rank_memory_bytes = 8;
        order_job(session.now(), form).work()({});
        QCOMPARE(letters_of(*open_checkpoint(scratch / "out"), "b"), "efgh");
    }

    void aTickReroutesNothing()
    {
        const Scratch scratch;
        write_id_table_demo(scratch / "demo");
        const PlanMaker maker{open_checkpoint_or_plan(scratch / "demo")};
        Recipe recipe{.mesh = Mesh::parse("3"), .id_hash_sizes = {{"*", demo_hash_size}}};
        const SourcePtr rerouted = maker.preview(recipe)->sources().front();
        QVERIFY(rerouted != maker.opened->source);
        recipe.marks = {{Mark::Action::Skip, rerouted->checkpoint().leaves.back().path}};
        QCOMPARE(maker.preview(recipe)->sources().front(), rerouted);

        recipe.marks.clear();
        recipe.mesh = Mesh::parse("2");
        QVERIFY(maker.preview(recipe)->sources().front() != rerouted);
        QVERIFY(maker.preview(recipe)->check().passed());
    }

    void aRecipeWithOtherMergeRulesIsForAnotherSession()
    {
        const Recipe recipe = recipe_of({"--merge", "llama", "--skip", "output"});
        const SourcePtr one_rank =
            open_checkpoint(project_file("tests/fixtures/ranks/llama2/model/consolidated.00.safetensors"));
        QVERIFY(!Session(std::make_shared<const OpenCheckpoint>(one_rank), Face::Window).choices_for(recipe));
        const Session joined(std::make_shared<const OpenCheckpoint>(one_rank, recipe.merge), Face::Window);
        QCOMPARE(std::ranges::count(joined.choices_for(recipe).value().skipped, true), 1);
    }

    void eachFaceNamesItsOwnControls()
    {
        const Message message = say("use {}, {}, {} or {}", remedy("cast", "*=float32"), remedy("overwrite"),
                                    remedy("fallback"), remedy("skip", "w"));
        QCOMPARE(worded(message, Face::CommandLine), "use --cast '*=float32', --overwrite, --fallback or --skip w");
        QCOMPARE(worded(message, Face::Window),
                 "use “cast *=float32” (in Rules), Overwrite, Add a source or its tick box in the tree");
        QCOMPARE(worded(message, Face::Page, {.like = "other"}),
                 "use “cast *=float32” (in Rules), Overwrite, “fallback” (in Rules) or “skip w” (in Rules)");
        QCOMPARE(worded(say("{} is empty", leaf_name("--skip")), Face::Window), "'--skip' is empty");
    }

    void aSavedPlansConflictNamesControlsToo()
    {
        const Scratch scratch;
        const PlanMaker maker{two_tensors(scratch)};
        const Recipe recipe = recipe_of({"--like", scratch / "in.safetensors", "--rename", "a=c"});
        save_plan(maker.preview(recipe)->plan(), scratch / "out", scratch / "plan.json");
        const PlanPreviewPtr shown =
            Session(open_checkpoint_or_plan(scratch / "plan.json"), Face::Window).now().preview({});
        QCOMPARE(shown->file, "plan.json");
        const std::string text = shown->text_of(shown->check().problems.at(0));
        QVERIFY2(text.find("Add a source") != std::string::npos && text.find("--") == std::string::npos, text.c_str());
    }

    void everyOptionHasAWording()
    {
        std::set<std::string> options = options_in_messages();
        QVERIFY(options.contains("overwrite"));
        for (const RecipeOption& option : recipe_options()) {
            options.emplace(option.name);
        }
        for (const std::string& option : options) {
            QVERIFY2(has_wording(option), option.c_str());
        }
        QVERIFY(rules_help().find("--") == std::string::npos);
    }
};

SHARDSCOPE_SUITE(SessionTest)

} // namespace
} // namespace shardscope::test

#include "session_test.moc"
