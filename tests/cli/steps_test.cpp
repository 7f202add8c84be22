#include "tests/cli/harness.hpp"

#include <QJsonDocument>

#include <algorithm>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

/// A copy of the run `tests/fixtures/NAME`.
class CopiedRun {
public:
    explicit CopiedRun(const std::string& name)
    {
        fs::copy(project_file("tests/fixtures/" + name), path(), fs::copy_options::recursive);
    }

    [[nodiscard]] std::string path(const std::string& within = {}) const
    {
        return within.empty() ? scratch_ / "run" : scratch_ / "run" / within;
    }

    [[nodiscard]] std::string beside(const std::string& name) const { return scratch_ / name; }

    /// The name of the step that `latest` gives, or an empty string.
    [[nodiscard]] std::string latest() const
    {
        const std::string line = run({"latest", path()}).out;
        return fs::path(line.substr(0, line.find('\n'))).filename();
    }

private:
    Scratch scratch_;
};

/// Sorted, and from `folder`.
Words files_below(const fs::path& folder)
{
    Words files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.is_regular_file()) {
            files.push_back(entry.path().lexically_relative(folder));
        }
    }
    std::ranges::sort(files);
    return files;
}

class StepsTest : public QObject {
    Q_OBJECT

private slots:
    void aStepInAnArchiveIsStillWhole()
    {
        const CopiedRun saved("steps/trainer");
        const auto pack = [&] {
            return in_shell(R"(tar -cf "$1" -C "$2" checkpoint-2)", {saved.beside("step.tar"), saved.path()}).status;
        };
        QCOMPARE(pack(), 0);
        output_of({"restore", saved.beside("step.tar"), saved.beside("out"), "--to", "same"});
        QCOMPARE(files_below(saved.beside("out")), files_below(saved.path("checkpoint-2")));
        fs::resize_file(saved.path("checkpoint-2/optimizer.pt"), 100);
        QCOMPARE(pack(), 0);
        QCOMPARE(run({"verify", saved.beside("step.tar")}).status, 1);
    }

    void anOrbaxStepNeedsItsRandomKey()
    {
        const CopiedRun saved("steps/orbax");
        const std::string file = saved.path("2/_CHECKPOINT_METADATA");
        std::string text = read_file(file);
        write_file(file,
                   text.insert(text.find(R"("progress")"), R"("rng": "handlers.JaxRandomKeyCheckpointHandler", )"));
        QCOMPARE(saved.latest(), "1");
        fs::create_directories(saved.path("2/rng/jax_random_key_metadata"));
        write_file(saved.path("2/rng/jax_random_key_metadata/metadata"), "{}");
        QCOMPARE(saved.latest(), "1");
    }

    void whatWouldStopTrainingFromResumingIsSaid()
    {
        const CopiedRun saved("steps/trainer");
        const auto planned = [&](const std::string& option, const std::string& rule) {
            return output_of({"restore", saved.path(), saved.beside("out"), "--to", "same", "--dry-run", option, rule});
        };
        VERIFY_CONTAINS(planned("--cast", "*=bf16"), "counts an optimizer's steps");
        QVERIFY(!contains(planned("--cast", "model=bf16"), "Warning"));
        VERIFY_CONTAINS(planned("--skip", "model/*ln_f"), "keeps the state of every parameter");
    }

    void aProgramIsNotWrittenAsItsWeightsUnasked()
    {
        const Scratch scratch;
        for (const std::string file : {"script/saved.pt", "exported/saved.pt2"}) {
            const Outcome outcome =
                run({"restore", project_file("tests/fixtures/torch/" + file), scratch / "out", "--to", "same"});
            QCOMPARE(outcome.status, 2);
            VERIFY_CONTAINS(outcome.err, "is not read whole");
        }
    }

    void latestPassesOverAStepWithAnyFileHarmed_data()
    {
        QTest::addColumn<QString>("trainer");
        QTest::addColumn<QString>("newest");
        QTest::addColumn<QString>("before");
        QTest::newRow("Trainer") << "trainer" << "checkpoint-2" << "checkpoint-1";
        QTest::newRow("accelerate") << "accelerate" << "checkpoint_1" << "checkpoint_0";
        QTest::newRow("verl") << "verl" << "global_step_2" << "global_step_1";
        QTest::newRow("items") << "items" << "step_20" << "step_10";
        QTest::newRow("Lightning") << "lightning" << "last.ckpt" << "epoch=1-step=4-v1.ckpt";
    }

    void latestPassesOverAStepWithAnyFileHarmed()
    {
        QFETCH(QString, trainer);
        QFETCH(QString, newest);
        QFETCH(QString, before);
        const CopiedRun copy("steps/" + trainer.toStdString());
        const fs::path step = copy.path(newest.toStdString());
        QCOMPARE(copy.latest(), newest.toStdString());
        for (const std::string& name : fs::is_directory(step) ? files_below(step) : Words{""}) {
            const fs::path file = name.empty() ? step : step / name;
            const std::string bytes = read_file(file);
            // No trainer resumes from the first, and all do without the other two.
            const bool is_unread = name == "generation_config.json";
            const bool is_optional = is_unread || name == "config.json" || name.ends_with("fsdp_config.json");
            fs::remove(file);
            QVERIFY2(copy.latest() == (is_optional ? newest : before).toStdString(), ("removed " + name).c_str());
            for (const std::size_t size : {std::size_t{0}, bytes.size() / 2}) {
                write_file(file, bytes.substr(0, size));
                QVERIFY2(copy.latest() == (is_unread ? newest : before).toStdString(), ("shortened " + name).c_str());
            }
            write_file(file, bytes);
        }
    }

    void latestPassesOverAHarmedOrbaxStep()
    {
        const CopiedRun copy("steps/orbax");
        QCOMPARE(copy.latest(), "2");
        const std::string intact = output_of({"ls", copy.path("2"), "--sha256", "--flat"});
        for (const std::string& name : files_below(copy.path("2"))) {
            const fs::path file = copy.path("2/" + name);
            const std::string bytes = read_file(file);
            for (const int harm : {0, 1, 2}) {
                harm == 0 ? static_cast<void>(fs::remove(file))
                          : write_file(file, bytes.substr(0, (harm - 1) * bytes.size() / 2));
                // Orbax leaves files that it never reads again: those that it has merged, and notes for other tools.
                const bool is_spare = contains(name, "ocdbt.process_") || contains(name, "array_metadatas") ||
                                      (harm == 0 && (name.ends_with("_sharding") || name == "_CHECKPOINT_METADATA"));
                const std::string chosen = copy.latest();
                QVERIFY2(chosen == "1" || (is_spare && chosen == "2" && run({"verify", copy.path("2")}).status == 0),
                         name.c_str());
            }
            write_file(file, bytes);
        }
        QCOMPARE(output_of({"ls", copy.path("2"), "--sha256", "--flat"}), intact);
    }

    void theFirstStepOfARunNeedsItsMembersToo()
    {
        for (const char* name :
             {"optimizer.pt", "scheduler.pt", "rng_state.pth", "trainer_state.json", "model.safetensors"}) {
            const CopiedRun copy("steps/trainer");
            fs::remove(copy.path("checkpoint-1/") + name);
            QVERIFY2(run({"verify", copy.path("checkpoint-1")}).status == 1, name);
        }
    }

    void aTrackerIsFollowed()
    {
        const CopiedRun copy("steps/verl");
        write_file(copy.path("latest_checkpointed_iteration.txt"), "1\r\n");
        QCOMPARE(copy.latest(), "global_step_1");
        VERIFY_CONTAINS(output_of({"ls", copy.path()}), "Opened global_step_1");
    }

    void anInfiniteBestScoreIsNoFault()
    {
        VERIFY_CONTAINS(output_of({"latest", CopiedRun("steps/lightning").path(), "--finite"}), "last.ckpt");
    }

    void aStepOpensAsItsModelOrAsAWhole()
    {
        const CopiedRun copy("steps/trainer");
        const Outcome model = run({"ls", copy.path(), "--json"});
        QVERIFY(!model.leaf("transformer.wte.weight").isEmpty());
        VERIFY_CONTAINS(model.out, "optimizer.pt");
        const Outcome whole = run({"ls", copy.path(), "--json", "--step"});
        QCOMPARE(compact(whole.leaf("model/transformer.wte.weight")["shape"]), "[8,4]");
        QCOMPARE(compact(whole.leaf("optimizer/state/0/exp_avg")["shape"]), "[8,4]");
        QCOMPARE(whole.leaf("trainer_state/global_step")["value"].toInt(), 2);
    }

    void diffSaysWhichMembersItLeftOut()
    {
        const CopiedRun copy("steps/trainer");
        fs::copy(copy.path("checkpoint-2"), copy.beside("other"));
        fs::copy(copy.path("checkpoint-1/optimizer.pt"), copy.beside("other/optimizer.pt"),
                 fs::copy_options::overwrite_existing);
        VERIFY_CONTAINS(output_of({"diff", copy.path("checkpoint-2"), copy.beside("other"), "--json"}), "optimizer.pt");
        QCOMPARE(run({"diff", copy.path("checkpoint-2"), copy.beside("other"), "--step"}).status, 1);
    }

    void aMemberThatIsWrittenIsNotCalledLeftBehind()
    {
        const CopiedRun copy("steps/trainer");
        const std::string said = output_of({"restore", copy.path(), copy.beside("out"), "--step", "--json"});
        QVERIFY2(contains(said, "config.json") && !contains(said, "optimizer.pt"), said.c_str());
    }

    void whatDoesNotChangeIsCopied()
    {
        const CopiedRun copy("steps/trainer");
        const std::string step = copy.path("checkpoint-2");
        const std::string out = copy.beside("out");
        output_of({"restore", step, out, "--to", "same", "--cast", "model=bfloat16", "--verify"});
        QCOMPARE(files_below(out), files_below(step));
        for (const std::string& name : files_below(step)) {
            QCOMPARE(read_file(out + "/" + name) == read_file(step + "/" + name), name != "model.safetensors");
        }
        QCOMPARE(run({"ls", out, "--json"}).leaf("transformer.wte.weight")["dtype"].toString(), "bfloat16");
    }

    void randomStateFollowsThePerRankPolicy()
    {
        const CopiedRun copy("steps/trainer");
        Words words{"reshard", copy.path(), copy.beside("out"), "--ranks", "2", "--to", "same"};
        const std::string refusal = run(words).err;
        VERIFY_CONTAINS(refusal, "--per-rank rng_state=keep:0");
        QCOMPARE(refusal.find("--per-rank"), refusal.rfind("--per-rank"));
        words.insert(words.end(), {"--per-rank", "rng_state=keep:0", "--verify"});
        output_of(words);
        QVERIFY(fs::exists(copy.beside("out/rng_state_1.pth")) && !fs::exists(copy.beside("out/rng_state.pth")));
        QCOMPARE(run({"verify", copy.beside("out")}).status, 0);
    }

    void whatATrainerCouldNotResumeFromIsAConflict()
    {
        const CopiedRun copy("steps/trainer");
        const auto refusal = [&](const std::string& option, const std::string& value) {
            const Outcome outcome = run({"restore", copy.path(), copy.beside("out"), "--to", "same", option, value});
            return outcome.status == 0 || fs::exists(copy.beside("out")) ? "" : outcome.err;
        };
        VERIFY_CONTAINS(refusal("--transpose", "model/transformer.wte.weight=1,0"), "--skip optimizer");
        output_of({"restore", copy.path(), copy.beside("grown"), "--to", "same", "--resize", "*wte.weight=9,-"});
        QCOMPARE(compact(run({"ls", copy.beside("grown/optimizer.pt"), "--json"}).leaf("state/0/exp_avg")["shape"]),
                 "[9,4]");
        VERIFY_CONTAINS(refusal("--rename", "^scheduler=other"), "no member");
        VERIFY_CONTAINS(refusal("--skip", "trainer_state/epoch"), "trainer_state.json");
        VERIFY_CONTAINS(refusal("--root", "model"), "--root");
    }

    void aSavedPlanWritesAStepAndThenItsTracker()
    {
        const CopiedRun copy("steps/verl");
        const std::string step = copy.beside("new/global_step_2");
        output_of({"reshard", copy.path(), step, "--ranks", "3", "--to", "same", "--per-rank", "*=keep:0", "--dry-run",
                   "--save-plan", copy.beside("plan.json")});
        QVERIFY(!fs::exists(copy.beside("new/latest_checkpointed_iteration.txt")));
        output_of({"run", copy.beside("plan.json"), "--verify"});
        QCOMPARE(read_file(copy.beside("new/latest_checkpointed_iteration.txt")), "2");
        VERIFY_CONTAINS(read_file(step + "/actor/fsdp_config.json"), "\"world_size\": 3");
        QCOMPARE(run({"ls", step + "/actor/optim_world_size_3_rank_2.pt", "--json"}).json()["ranks"].toInt(), 3);
        output_of({"diff", copy.path(), step, "actor.model", "actor.optim", "data", "--step"});

        // An earlier step does not set the run back.
        const Outcome earlier =
            run({"restore", copy.path("global_step_1"), copy.beside("new/global_step_1"), "--to", "same"});
        VERIFY_CONTAINS(earlier.out + earlier.err, "later step");
        QCOMPARE(read_file(copy.beside("new/latest_checkpointed_iteration.txt")), "2");
    }

    void aLostLastRankIsNamed()
    {
        const CopiedRun copy("ranks/dtensors/model");
        fs::remove(copy.path("rank_3.pt"));
        VERIFY_REFUSAL(run({"ls", copy.path()}), 2, "rank_3.pt", "4 ranks");
    }

    void thePiecesOfDTensorsCanStillBeJoinedByHand()
    {
        const CopiedRun copy("steps/verl");
        const Outcome outcome = run({"ls", copy.path("global_step_1/actor/model_world_size_2_rank_0.pt"), "--json",
                                     "--merge", "*/_local_tensor=0"});
        QCOMPARE(compact(outcome.leaf("weight/_local_tensor")["shape"]), "[5,3]");
    }

    void aLoneFileIsWrittenInItsOwnFormat()
    {
        const CopiedRun copy("steps/lightning");
        output_of({"restore", copy.path(), copy.beside("new.ckpt"), "--to", "same", "--skip", "callbacks"});
        QCOMPARE(run({"ls", copy.beside("new.ckpt"), "--json"}).json()["format"].toString(), "torch");
        VERIFY_CONTAINS(run({"reshard", copy.path(), copy.beside("wide"), "--ranks", "2", "--to", "same"}).err,
                        "whole tensors");
    }
};

SHARDSCOPE_SUITE(StepsTest)

} // namespace
} // namespace shardscope::test

#include "steps_test.moc"
