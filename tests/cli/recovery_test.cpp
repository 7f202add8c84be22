#include "tests/cli/harness.hpp"
#include "tests/support/file_hook.hpp"

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

void copy_fixture(const std::string& name, const fs::path& to)
{
    fs::create_directories(to.parent_path());
    fs::copy(project_file("tests/fixtures/" + name), to, fs::copy_options::recursive);
}

void cut_in_half(const fs::path& file)
{
    fs::resize_file(file, fs::file_size(file) / 2);
}

/// Changes a byte of the sample's optimizer/m, which only its checksum can tell.
void corrupt_moments(const fs::path& sample)
{
    for (const std::string& name : names_in(sample)) {
        // 0.1 as float32.
        if (const std::size_t at = read_file(sample / name).find("\xCD\xCC\xCC\x3D"); at != std::string::npos) {
            flip_bit(sample / name, at);
        }
    }
}

/// The step that `latest` prints, from `run` on.
std::string latest(const fs::path& run, const Words& options = {})
{
    Words words{"latest", run};
    words.insert(words.end(), options.begin(), options.end());
    const std::string out = output_of(words);
    return out.substr(run.string().size(), out.size() - run.string().size() - 1);
}

class RecoveryTest : public QObject {
    Q_OBJECT

private slots:
    void latestPassesOverWhatCannotBeRead()
    {
        const Scratch scratch;
        const fs::path folder = scratch / "my run";
        fs::create_directory(folder);
        const std::string sample = write_sample(scratch);
        for (const char* name : {"step-9", "step-10", "step-11", "step-12.tmp"}) {
            fs::copy(sample, folder / name);
        }
        fs::create_directory(folder / "step-13");
        write_file(folder / "step-14.log", "loss 2.3");
        fs::remove(file_starting_with(folder / "step-11", "rank-00001"));
        corrupt_moments(folder / "step-10");

        const Outcome outcome = run({"latest", folder});
        QCOMPARE(outcome.status, 0);
        QCOMPARE(outcome.out, (folder / "step-9").string() + "\n");
        for (const char* reason : {"no checkpoint", "unfinished", "is missing", "checksum"}) {
            VERIFY_CONTAINS(outcome.err, reason);
        }
        QCOMPARE(latest(folder, {"--quick"}), "/step-10");
        QCOMPARE(run({"latest", folder, "--json"}).json().value("passed_over").toArray().size(), 4);
        QCOMPARE(latest(folder / "step-9"), "");

        const Outcome none = run({"latest", folder, "--finite"});
        QCOMPARE(none.status, 1);
        QCOMPARE(none.out, "");
        VERIFY_CONTAINS(none.err, "'optimizer/m' has 1 NaN and 1 infinity, the first at [1]");
        VERIFY_REFUSAL(run({"latest", folder / "absent"}), 2, "does not exist");
        VERIFY_REFUSAL(run({"latest", folder, "--quick", "--finite"}), 2, "one of");
    }

    void aDeniedFileIsNotDamage()
    {
        const Scratch scratch;
        const fs::path folder = scratch / "run";
        fs::create_directory(folder);
        const std::string sample = write_sample(scratch);
        for (const char* name : {"step-1", "step-2"}) {
            fs::copy(sample, folder / name);
        }
        const fs::path denied = file_starting_with(folder / "step-2", "rank-00001");
        for (const FileOperation failing : {FileOperation::Examine, FileOperation::Open, FileOperation::Read}) {
            const ScopedFileHook hook([&](FileOperation operation, const fs::path& path, std::uint64_t) {
                return operation == failing && path == denied ? EACCES : 0;
            });
            for (const Words& words : {Words{"latest", folder}, Words{"verify", folder / "step-2"},
                                       Words{"restore", folder / "step-2", scratch / "out", "--skip-damaged"}}) {
                VERIFY_REFUSAL(run(words), 2, denied, "Permission denied");
            }
        }
        QVERIFY(!fs::exists(scratch / "out"));
    }

    void wordsInANameDoNotChooseTheStep()
    {
        const Scratch scratch;
        const fs::path folder = scratch / "run";
        fs::create_directory(folder);
        const auto with_offsets = [](std::string_view offsets) {
            return safetensors_bytes(
                R"({"missing":{"dtype":"U8","shape":[1],"data_offsets":[)" + std::string(offsets) + "]}}", "x");
        };
        write_file(folder / "step-1.safetensors", with_offsets("0,1"));
        write_file(folder / "step-2.safetensors", with_offsets("1,0")); // No interrupted save writes this.
        VERIFY_REFUSAL(run({"ls", folder}), 2, "step-2.safetensors", "'missing'");
    }

    void findingsBlameOnlyTheirOwnFiles()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        const fs::path lost = file_starting_with(sample, "rank-00000");
        const fs::path shortened = file_starting_with(sample, "rank-00001");
        fs::remove(lost);
        cut_in_half(shortened);
        const QJsonArray faults = run({"verify", sample, "--json"}).json().value("faults").toArray();
        QCOMPARE(faults.size(), 2);
        QCOMPARE(faults[0]["file"].toString().toStdString(), lost.string());
        QCOMPARE(faults[0]["cause"].toString(), "missing");
        QCOMPARE(faults[1]["file"].toString().toStdString(), shortened.string());
        QCOMPARE(faults[1]["cause"].toString(), "truncated");
    }

    void latestChecksAllOfAHuggingFaceStep()
    {
        const Scratch run;
        for (const char* name : {"checkpoint-50", "checkpoint-100", "checkpoint-150", "tmp-checkpoint-200"}) {
            copy_fixture("safetensors/sharded/model", run / name);
            copy_fixture("torch/training/saved.pt", run / name / "optimizer.pt");
            write_file(run / name / "trainer_state.json", "{}");
        }
        QCOMPARE(latest(run.path()), "/checkpoint-150");
        fs::remove(run / "checkpoint-150/trainer_state.json");
        QCOMPARE(latest(run.path()), "/checkpoint-100");
        cut_in_half(run / "checkpoint-100/optimizer.pt");
        QCOMPARE(latest(run.path(), {"--quick"}), "/checkpoint-50");
    }

    void latestKnowsTheFrameworksRuns()
    {
        const Scratch all;
        for (const char* name : {"orbax/3", "orbax/20", "orbax/21.orbax-checkpoint-tmp-0"}) {
            copy_fixture("orbax/items/run/3", all / name);
        }
        QCOMPARE(latest(all / "orbax"), "/20");
        fs::remove(all / "orbax/20/state/manifest.ocdbt");
        QCOMPARE(latest(all / "orbax"), "/3");

        copy_fixture("deepspeed/stage2/run", all / "zero");
        for (const char* name : {"zero/global_step1", "zero/global_step3"}) {
            copy_fixture("deepspeed/stage2/run/global_step2", all / name);
        }
        QCOMPARE(latest(all / "zero"), "/global_step2");
        fs::remove(all / "zero/latest");
        QCOMPARE(latest(all / "zero"), "/global_step3");

        copy_fixture("tensorflow/manager/run", all / "tf");
        QCOMPARE(latest(all / "tf"), "/étape-9");
        cut_in_half(all / "tf/étape-9.data-00000-of-00001");
        QCOMPARE(latest(all / "tf"), "/étape-10");

        copy_fixture("snapshot/yaml/snapshot", all / "snapshot");
        QCOMPARE(latest(all / "snapshot"), "");
    }

    void latestOrdersStepFilesAndAsksWhichSeries()
    {
        const Scratch folder;
        for (const char* name : {"epoch=1-step=90.ckpt", "epoch=2-step=100.ckpt", "ema_step_5.pt"}) {
            copy_fixture("torch/training/saved.pt", folder / name);
        }
        write_file(folder / "epoch=3-step=110.ckpt", "");
        VERIFY_REFUSAL(run({"latest", folder.path()}), 2, "--prefix");
        QCOMPARE(latest(folder.path(), {"--prefix", "epoch"}), "/epoch=2-step=100.ckpt");
    }

    void skipDamagedSavesTheRestAndSaysWhat()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        corrupt_moments(sample);
        QCOMPARE(run({"restore", sample, scratch / "x"}).status, 2);

        const Outcome saved = run({"reshard", sample, scratch / "x", "--ranks", "3", "--skip-damaged", "--json",
                                   "--save-recipe", scratch / "recipe.json", "--save-plan", scratch / "plan.json"});
        QCOMPARE(saved.status, 0);
        QCOMPARE(saved.leaf("optimizer/m").value("verdict").toString(), "placeholder");
        QCOMPARE(saved.leaf("optimizer/m").value("reason").toString(), "damaged");
        QCOMPARE(output_of({"cat", scratch / "x", "model/abc", "--raw"}), "abc");
        QCOMPARE(run({"verify", scratch / "x"}).status, 0);
        VERIFY_CONTAINS(read_file(scratch / "recipe.json"), "optimizer/m$");
        const std::string rerun = output_of({"run", scratch / "plan.json", "--destination", scratch / "y"});
        VERIFY_CONTAINS(rerun, "'optimizer/m' is damaged and becomes a Placeholder");

        QVERIFY(!contains(output_of({"restore", sample, scratch / "z", "--skip", "optimizer", "--skip-damaged"}),
                          "damaged"));
        VERIFY_REFUSAL(run({"restore", sample, scratch / "w", "--only", "optimizer", "--skip-damaged"}), 2,
                       "nothing is left");
    }

    void verifyNamesALostFileOnce()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        const fs::path lost = file_starting_with(sample, "rank-00001");
        fs::remove(lost);
        const std::string text = run({"verify", sample}).out;
        QCOMPARE(text.find(lost.string()), text.rfind(lost.string()));
        VERIFY_CONTAINS(text, "'model/layers.10.w', 'model/layers.2.w'");
        const QJsonValue finding = run({"verify", sample, "--json"}).json().value("findings")[0];
        QCOMPARE(finding["file"].toString().toStdString(), lost.string());
        QCOMPARE(finding["path"].toString(), "model/layers.10.w");

        const fs::path other = file_starting_with(sample, "rank-00000");
        cut_in_half(other);
        const std::string both = run({"verify", sample}).out;
        VERIFY_CONTAINS(both, lost.string());
        VERIFY_CONTAINS(both, other.string());
    }
};

SHARDSCOPE_SUITE(RecoveryTest)

} // namespace
} // namespace shardscope::test

#include "recovery_test.moc"
