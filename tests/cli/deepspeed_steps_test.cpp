#include "tests/cli/harness.hpp"

#include <algorithm>
#include <filesystem>
#include <string>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

std::string zero_run(const std::string& name)
{
    return project_file("tests/fixtures/deepspeed/" + name + "/run");
}

void copy_tree(const fs::path& from, const fs::path& to)
{
    fs::copy(from, to, fs::copy_options::recursive);
}

Words file_names_in(const fs::path& folder)
{
    Words names;
    for (const auto& entry : fs::directory_iterator(folder)) {
        names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
}

std::string latest_in(const std::string& folder)
{
    const std::string line = run({"latest", folder}).out;
    return fs::path(line.substr(0, line.find('\n'))).filename();
}

Words with_more(Words words, const Words& more)
{
    words.insert(words.end(), more.begin(), more.end());
    return words;
}

class DeepspeedStepsTest : public QObject {
    Q_OBJECT

private slots:
    /// DeepSpeed loads every file of a tag, so it cannot resume if any is harmed.
    void latestPassesOverATagWithAnyFileHarmed()
    {
        for (const std::string kind : {"stage1", "stage1_bf16", "stage2", "stage3_bf16", "pipeline", "pipeline_stage1",
                                       "experts", "experts_stage2", "muon"}) {
            const Scratch scratch;
            const std::string folder = scratch / "run";
            copy_tree(zero_run(kind), folder);
            copy_tree(folder + "/global_step2", folder + "/global_step1");
            QCOMPARE(latest_in(folder), "global_step2");
            for (const std::string& name : file_names_in(folder + "/global_step2")) {
                const fs::path file = fs::path(folder) / "global_step2" / name;
                const std::string bytes = read_file(file);
                fs::remove(file);
                QVERIFY2(latest_in(folder) == "global_step1", ("removed " + kind + " " + name).c_str());
                for (const std::size_t size : {std::size_t{0}, bytes.size() / 2}) {
                    write_file(file, bytes.substr(0, size));
                    QVERIFY2(latest_in(folder) == "global_step1", ("shortened " + kind + " " + name).c_str());
                }
                write_file(file, bytes);
            }
        }
    }

    void aLostLayerShowsWithNoStepBefore()
    {
        for (const std::string kind : {"pipeline", "pipeline_stage1"}) {
            const Scratch scratch;
            copy_tree(zero_run(kind), scratch / "run");
            fs::remove(scratch / "run/global_step2/layer_04-model_states.pt");
            QCOMPARE(run({"verify", scratch / "run"}).status, 1);
            QVERIFY(run({"restore", scratch / "run", scratch / "out"}).status != 0);
        }
    }

    void aHarmedTagIsPassedOverEvenIfItCannotBeJoined()
    {
        const Scratch scratch;
        copy_tree(zero_run("stage2"), scratch / "run");
        copy_tree(scratch / "run/global_step2", scratch / "run/global_step1");
        const std::string other = scratch / "run/global_step2/mp_rank_01_model_states.pt";
        fs::copy(scratch / "run/global_step2/mp_rank_00_model_states.pt", other);
        VERIFY_CONTAINS(run({"latest", scratch / "run"}).err, "model-parallel");
        fs::resize_file(other, 100);
        QCOMPARE(latest_in(scratch / "run"), "global_step1");
    }

    void aRoundTripThroughOtherRanksChangesNothing()
    {
        for (const std::string kind : {"stage1", "stage1_bf16", "stage2", "stage3_bf16", "muon"}) {
            const std::string saved_ranks = kind == "muon" ? "4" : "3";
            for (const char* ranks : {"1", "2", "7"}) {
                const Scratch scratch;
                output_of({"reshard", zero_run(kind), scratch / "there", "--ranks", ranks, "--to", "same", "--verify"});
                output_of({"reshard", scratch / "there", scratch / "back", "--ranks", saved_ranks, "--to", "same"});
                const fs::path saved = zero_run(kind) + "/global_step2";
                QCOMPARE(file_names_in(scratch / "back/global_step2"), file_names_in(saved));
                // By itself each is a torch.save, so this compares the padding and DeepSpeed's own bookkeeping too.
                for (const std::string& name : file_names_in(saved)) {
                    fs::copy(saved / name, scratch / "a.pt", fs::copy_options::overwrite_existing);
                    fs::copy(scratch / "back/global_step2" / name, scratch / "b.pt",
                             fs::copy_options::overwrite_existing);
                    const Outcome outcome = run({"diff", scratch / "a.pt", scratch / "b.pt"});
                    QVERIFY2(outcome.status == 0, (kind + " " + name + "\n" + outcome.out).c_str());
                }
            }
        }
    }

    void aParameterGrowsWithItsMoments()
    {
        for (const std::string kind : {"stage2", "stage3_bf16"}) {
            const Scratch scratch;
            output_of({"reshard", zero_run(kind), scratch / "out", "--ranks", "2", "--to", "same", "--verify",
                       "--resize", "model/embed.weight=13,-", "--resize", "model/head.weight=13,-", "--resize",
                       "optimizer/state/embed.weight/exp_avg*=13,-"});
            const Outcome listing = run({"ls", scratch / "out", "--json"});
            QCOMPARE(compact(listing.leaf("model/head.weight")["shape"]), "[13,5]");
            QCOMPARE(compact(listing.leaf("optimizer/state/embed.weight/exp_avg_sq")["shape"]), "[13,5]");
        }
    }

    void allOfTheOptimizersStateAndAnyClientStateMayBeLeftOut()
    {
        const Scratch scratch;
        output_of({"restore", zero_run("stage3_bf16"), scratch / "out", "--to", "same", "--verify", "--skip",
                   "optimizer/state", "--skip", "sampler/order"});
        const Outcome listing = run({"ls", scratch / "out", "--json"});
        QVERIFY(!contains(listing.out, "exp_avg") && !contains(listing.out, "sampler/order"));
        QCOMPARE(listing.leaf("epoch")["value"].toInt(), 4);
    }

    void whatDeepspeedCouldNotResumeFromIsAConflictOfThePlan()
    {
        const Scratch scratch;
        const auto refusal = [&](const std::string& kind, const Words& options) {
            const Outcome outcome = run(with_more(
                {"reshard", zero_run(kind), scratch / "out", "--ranks", "2", "--to", "same", "--dry-run"}, options));
            return outcome.status == 0 ? "" : outcome.out + outcome.err;
        };
        VERIFY_CONTAINS(refusal("stage2", {"--cast", "model=bfloat16"}), "cannot be cast");
        VERIFY_CONTAINS(refusal("stage2", {"--skip", "optimizer/state/up.weight"}), "all of its optimizer/state");
        VERIFY_CONTAINS(refusal("stage2", {"--skip", "model/up.bias"}), "cannot resume without 'model/up.bias'");
        VERIFY_CONTAINS(refusal("stage2", {"--skip", "lr_scheduler"}), "cannot resume without 'lr_scheduler");
        VERIFY_CONTAINS(refusal("stage2", {"--rename", "^epoch=round"}), "'round' has no place");
        VERIFY_CONTAINS(refusal("stage2", {"--reshape", "model/up.bias=7,1"}), "same shape rule");
        VERIFY_CONTAINS(refusal("stage3_bf16", {"--resize", "model/head.weight=13,-"}), "must stay tied");
        VERIFY_CONTAINS(refusal("pipeline_stage1", {}), "a pipeline can be copied");
        VERIFY_CONTAINS(refusal("experts_stage2", {}), "with experts can be copied");
    }

    void whatCannotBeCutAgainIsStillCopied()
    {
        const Scratch scratch;
        output_of({"restore", zero_run("experts_stage2"), scratch / "out", "--to", "same", "--verify"});
        QCOMPARE(file_names_in(scratch / "out/global_step2"),
                 file_names_in(zero_run("experts_stage2") + "/global_step2"));
    }

    void theTagInsideATrainersStepIsCutAgain()
    {
        const Scratch scratch;
        const fs::path step = scratch / "checkpoint-2";
        copy_tree(project_file("tests/fixtures/steps/trainer/checkpoint-2"), step);
        fs::remove(step / "optimizer.pt");
        copy_tree(zero_run("stage2"), step);
        for (const char* name : {"rng_state_1.pth", "rng_state_2.pth"}) {
            fs::copy(step / "rng_state.pth", step / name);
        }
        fs::rename(step / "rng_state.pth", step / "rng_state_0.pth");
        const fs::path out = scratch / "new/checkpoint-2";
        output_of({"reshard", step, out, "--ranks", "2", "--to", "same", "--per-rank", "rng_state=keep:0", "--verify"});
        QCOMPARE(file_names_in(out / "global_step2"),
                 (Words{"mp_rank_00_model_states.pt", "zero_pp_rank_0_mp_rank_00_optim_states.pt",
                        "zero_pp_rank_1_mp_rank_00_optim_states.pt"}));
        QCOMPARE(read_file(out / "latest"), "global_step2");
        QCOMPARE(run({"verify", out}).status, 0);
    }
};

SHARDSCOPE_SUITE(DeepspeedStepsTest)

} // namespace
} // namespace shardscope::test

#include "deepspeed_steps_test.moc"
