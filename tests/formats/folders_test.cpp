#include "core/formats/discover/whereabouts.hpp"
#include "core/formats/open.hpp"
#include "core/model/text.hpp"
#include "tests/support/files.hpp"
#include "tests/support/letter_files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

/// A checkpoint whose one tensor spells `name`.
void save(const fs::path& folder, const std::string& name)
{
    write_letters(folder / name, {{"name", {std::ssize(name)}, name}});
}

std::string opened(const fs::path& path)
{
    return letters_of(*open_checkpoint(path), "name");
}

QString notes(const fs::path& path)
{
    return QString::fromStdString(join(open_checkpoint(path)->checkpoint().notes, "\n"));
}

void cut_end(const fs::path& file)
{
    fs::resize_file(file, fs::file_size(file) - 1);
}

class FoldersTest : public QObject {
    Q_OBJECT

private slots:
    void theLatestStepIsTheHighestNumber()
    {
        for (const auto& [older, latest] : std::vector<std::pair<std::string, std::string>>{
                 {"9/w", "10/w"},
                 {"step-90/w", "step-900/w"},
                 {"checkpoint-500/model.safetensors", "checkpoint-1000/model.safetensors"},
                 {"global_step9/mp_rank_00_model_states.pt", "global_step10/mp_rank_00_model_states.pt"},
                 {"checkpoint_0", "checkpoint_1"},
                 {"iter_0000900/mp_rank_00/model_optim_rng.pt", "iter_0001000/mp_rank_00/model_optim_rng.pt"},
                 {"epoch=9-step=90-loss=0.9.ckpt", "epoch=10-step=100-loss=0.25.ckpt"},
                 {"checkpoints/Step 2.bin", "checkpoints/Step 11.bin"},
                 {"500.pt", "1000.pt"}}) {
            const Scratch scratch;
            const fs::path run = scratch / "mon modèle";
            save(run, latest);
            save(run, older);
            write_file(run / "step-99999.log", "loss 0.1");
            QCOMPARE(opened(run / ""), latest);
            QVERIFY(notes(run).contains("the latest of 2 steps"));
            const Whereabouts around = whereabouts_of(open_checkpoint(run)->checkpoint().location);
            QCOMPARE(around.steps.size(), 2U);
            QCOMPARE(around.step, 1U);
            QCOMPARE(opened(around.steps.front().path.text()), older);
        }
    }

    void unfinishedStepsArePassedOverAndNamed()
    {
        const Scratch run;
        for (const char* name : {"1/w", "2/w", "4.orbax-checkpoint-tmp-7/w", ".5.shardscope-tmp/5/w"}) {
            save(run.path(), name);
        }
        cut_end(run / "2/w");
        run_recipe(open_checkpoint(run / "1"), run / "3");
        fs::remove(run / "3/manifest.json");
        fs::create_directory(run / "6");
        QCOMPARE(opened(run.path()), "1/w");
        for (const char* words :
             {"Opened 1,", "2 (", "truncated", "3 (", "4.orbax", ".5.shardscope", "6 (it holds no"}) {
            QVERIFY2(notes(run.path()).contains(words), words);
        }
        fs::remove_all(run / "1");
        QVERIFY(notes(run.path()).startsWith("Opened 2, although"));
        fs::remove_all(run / "2");
        VERIFY_ERROR(open_checkpoint(run.path()), ErrorKind::Corrupt, "no finished step");
    }

    void otherFaultsInTheLatestStepAreNotHidden()
    {
        const Scratch scratch;
        const fs::path run = scratch / "missing-data-study";
        save(run, "step-1");
        write_file(run / "step-2", std::string("\6\0\0\0\0\0\0\0{oops}", 14));
        VERIFY_ERROR(open_checkpoint(run), ErrorKind::Corrupt, "step-2", "JSON");
    }

    void aCheckpointBesideTheStepsIsMentioned()
    {
        const Scratch run;
        save(run.path(), "epoch=1.ckpt");
        save(run.path(), "last.ckpt");
        QCOMPARE(opened(run.path()), "epoch=1.ckpt");
        QVERIFY(notes(run.path()).contains("also holds last.ckpt"));
    }

    void stepsIncludeTensorFlowPrefixes()
    {
        const Scratch run;
        for (const char* name : {"ckpt-10.index", "ckpt-10.data-00000-of-00001", "ckpt-9.index", "ckpt-9.meta",
                                 "checkpoint", "ckpt-11.index.tmp"}) {
            write_file(run / name, "");
        }
        const auto steps = whereabouts_of(run / "ckpt-9").steps;
        QCOMPARE(steps.size(), 2U);
        QCOMPARE(steps[0].name + " " + steps[1].name, "ckpt-9 ckpt-10");
        QCOMPARE(whereabouts_of(run / "ckpt-10").step, 1U);
    }

    void oneCheckpointIsFoundByContent()
    {
        const Scratch folder;
        write_file(folder / "notes.safetensors", "Not one, whatever its name says.");
        VERIFY_ERROR(open_checkpoint(folder.path()), ErrorKind::Unsupported, "no checkpoint");
        save(folder.path(), "lora_rank16.dat");
        QCOMPARE(opened(folder.path()), "lora_rank16.dat");
    }

    void unrelatedCheckpointsMustBeNamed()
    {
        for (const auto& [one, other] :
             std::vector<std::pair<std::string, std::string>>{{"a.bin", "b.bin"},
                                                              {"model_0.pt", "model_1.pt"},
                                                              {"0.pt", "1.pt"},
                                                              {"step5_0.pt", "step5_1.pt"},
                                                              {"actor-step-2", "critic-step-1"},
                                                              {"step1-rank0", "step2-rank0"}}) {
            const Scratch folder;
            save(folder.path(), one);
            save(folder.path(), other);
            VERIFY_ERROR(open_checkpoint(folder.path()), ErrorKind::Usage, one, other, "name the one");
        }
    }

    void aLoopOfLinksEnds()
    {
        const Scratch folder;
        fs::create_directory_symlink(".", folder / "checkpoints");
        VERIFY_ERROR(open_checkpoint(folder.path()), ErrorKind::Unsupported, "no checkpoint");
    }

    void aShardOfACacheSnapshotOffersTheWhole()
    {
        const Scratch scratch;
        const fs::path repository = scratch / "models--owner--tiny";
        const fs::path snapshot = repository / "snapshots/0a1b";
        write_letters(repository / "blobs/a", {{"a", {1}, "a"}});
        write_letters(repository / "blobs/b", {{"b", {1}, "b"}});
        write_file(repository / "blobs/i", R"({"weight_map": {"a": "model-1-of-2.safetensors",)"
                                           R"( "b": "model-2-of-2.safetensors"}})");
        fs::create_directories(snapshot);
        fs::create_symlink("../../blobs/a", snapshot / "model-1-of-2.safetensors");
        fs::create_symlink("../../blobs/b", snapshot / "model-2-of-2.safetensors");
        fs::create_symlink("../../blobs/i", snapshot / "model.safetensors.index.json");
        QCOMPARE(letters_of(*open_checkpoint(repository), "b"), "b");
        QCOMPARE(whereabouts_of(open_checkpoint(snapshot)->checkpoint().location).title, "tiny");

        const fs::path shard = snapshot / "model-1-of-2.safetensors";
        QCOMPARE(open_checkpoint(shard)->checkpoint().leaves.size(), 1U);
        QVERIFY(notes(shard).contains("one of 2 shard files"));
        QCOMPARE(open_checkpoint(whereabouts_of(shard).whole.value().path.text())->checkpoint().leaves.size(), 2U);
    }

    void aModelIsTitledByItsFolder()
    {
        const Scratch scratch;
        save(scratch / "gpt2", "model.safetensors");
        QCOMPARE(whereabouts_of(scratch / "gpt2/model.safetensors").title, "model.safetensors");
        write_file(scratch / "gpt2/config.json", "{}");
        QCOMPARE(whereabouts_of(scratch / "gpt2/model.safetensors").title, "gpt2");
    }
};

SHARDSCOPE_SUITE(FoldersTest)

} // namespace
} // namespace shardscope::test

#include "folders_test.moc"
