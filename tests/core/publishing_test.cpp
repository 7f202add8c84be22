#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/plan/planner.hpp"
#include "core/storage/staging.hpp"
#include "tests/support/file_hook.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

class PublishingTest : public QObject {
    Q_OBJECT

    const std::vector<std::byte> old_data_ = noise(64, 1);
    const std::vector<std::byte> new_data_ = noise(64, 2);
    const SourcePtr old_ = CheckpointBuilder().tensor("w", {DType::Float32, {16}}, old_data_).build();
    const SourcePtr new_ = CheckpointBuilder().tensor("w", {DType::Float32, {16}}, new_data_).build();
    const JobOptions overwrite_{.work = {.threads = 1}, .overwrite = true};

private slots:
    void onlyOneCheckpointIsEverReplaced()
    {
        const Scratch scratch;
        const auto saved = run_recipe(old_, scratch / "run/step-1");
        VERIFY_ERROR(save_checkpoint(new_, scratch / "run/step-1"), ErrorKind::Usage, "already exists", "--overwrite");
        VERIFY_ERROR(save_checkpoint(new_, scratch / "run", overwrite_), ErrorKind::Usage, "'step-1'");
        write_file(scratch / "run/step-1/notes.txt", "mine");
        VERIFY_ERROR(save_checkpoint(new_, scratch / "run/step-1", overwrite_), ErrorKind::Usage, "'notes.txt'");
        VERIFY_ERROR(save_checkpoint(new_, scratch / "run/step-1/notes.txt", overwrite_), ErrorKind::Usage, "a file");
        QVERIFY(saved->read("w") == old_data_);

        fs::remove(scratch / "run/step-1/notes.txt");
        QVERIFY(run_recipe(new_, scratch / "run/step-1/", {}, overwrite_)->read("w") == new_data_);
        QCOMPARE(names_in(scratch / "run"), Names{"step-1"});
    }

    void aFileThatTheNewFolderLacksIsNotLost()
    {
        const Scratch scratch;
        run_recipe(old_, scratch / "hf", {"--to", "safetensors"});
        write_file(scratch / "hf/tokenizer.json", "{}");
        VERIFY_ERROR(run_recipe(new_, scratch / "hf", {"--to", "safetensors"}, overwrite_), ErrorKind::Usage,
                     "'tokenizer.json' would be lost");
        QCOMPARE(names_in(scratch / "hf"), (Names{"model.safetensors", "tokenizer.json"}));
    }

    void theSourceIsNeverADestination()
    {
        const Scratch scratch;
        const auto source = run_recipe(old_, scratch / "run/step");
        fs::create_directory_symlink(scratch / "run/step", scratch / "link");
        for (const char* name : {"run/step", "run", "link", "run/step/../step/"}) {
            VERIFY_ERROR(save_checkpoint(source, scratch / name, overwrite_), ErrorKind::Usage,
                         "is or holds the source");
        }
        VERIFY_ERROR(save_checkpoint(source, scratch / "link/inner"), ErrorKind::Usage, "inside the source");
    }

    void aFailureAtAnyStepLeavesTheOldOrTheNew_data()
    {
        QTest::addColumn<bool>("plain_rename");
        QTest::newRow("local") << false;
        QTest::newRow("no rename flags") << true;
    }

    void aFailureAtAnyStepLeavesTheOldOrTheNew()
    {
        QFETCH(const bool, plain_rename);
        int failures = 0;
        for (int step = 1; step >= failures; ++failures) {
            const Scratch scratch;
            save_checkpoint(old_, scratch / "c");
            bool failed = false;
            step = 0;
            try {
                const ScopedFileHook hook([&](FileOperation operation, const fs::path&, std::uint64_t) {
                    if (plain_rename && operation == FileOperation::RenameWithFlags) {
                        return EINVAL;
                    }
                    return operation != FileOperation::Open && operation != FileOperation::Read && step++ == failures
                               ? ENOSPC
                               : 0;
                });
                run_recipe(new_, scratch / "c", {"--ranks", "2"}, overwrite_);
            } catch (const Error& error) {
                QVERIFY2(std::string_view(error.what()).find("disk is full") != std::string_view::npos, error.what());
                failed = true;
            }
            const auto data = open_checkpoint(scratch / "c")->read("w");
            QVERIFY(data == new_data_ || (failed && data == old_data_));
            if (!failed && step > failures) {
                // Only clearing up failed, which the next job makes good.
                save_checkpoint(new_, scratch / "c", overwrite_);
            }
            QCOMPARE(names_in(scratch.path()), Names{"c"});
        }
        QVERIFY(failures >= 12);
    }

    void everythingIsSyncedBeforeTheRename()
    {
        const Scratch scratch;
        Names synced;
        Names synced_before_rename;
        {
            const ScopedFileHook hook([&](FileOperation operation, const fs::path& file, std::uint64_t) {
                if (operation == FileOperation::Sync) {
                    synced.push_back(file.filename());
                } else if (operation == FileOperation::RenameWithFlags) {
                    synced_before_rename = std::exchange(synced, {});
                }
                return 0;
            });
            run_recipe(new_, scratch / "c", {"--ranks", "2"});
        }
        Names expected = names_in(scratch / "c");
        expected.emplace_back("c");
        QCOMPARE(synced_before_rename, expected);
        QCOMPARE(synced, Names{scratch.path().filename()});
    }

    void cancellingLeavesNothing()
    {
        for (const Phase phase : {Phase::Preparing, Phase::Copying, Phase::Syncing}) {
            const Scratch scratch;
            std::stop_source stop;
            const auto stop_in_phase = [&](const Progress& progress) {
                return progress.phase == phase && stop.request_stop();
            };
            VERIFY_ERROR(save_checkpoint(new_, scratch / "c",
                                         {.work = {.on_progress = stop_in_phase, .stop = stop.get_token()}}),
                         ErrorKind::Cancelled, "cancelled");
            QCOMPARE(names_in(scratch.path()), Names{});
        }
    }

    void aSecondJobIsRefusedWhileTheFirstRuns()
    {
        const Scratch scratch;
        const Staging first(scratch / "c");
        write_file(first.path().text() + "/part", "busy");
        VERIFY_ERROR(save_checkpoint(new_, scratch / "c"), ErrorKind::Usage, "another job");
        QCOMPARE(read_file(first.path().text() + "/part"), "busy");
    }

    void aKilledJobsLeftoversAreClearedOrPutBack()
    {
        const Scratch scratch;
        const fs::path leftovers = scratch / ".c.shardscope-tmp";
        save_checkpoint(new_, leftovers / "new/c");
        VERIFY_ERROR(open_checkpoint(leftovers / "new/c"), ErrorKind::Corrupt, "unfinished");
        save_checkpoint(old_, leftovers / "old");
        VERIFY_ERROR(save_checkpoint(new_, scratch / "c"), ErrorKind::Usage, "already exists");
        QVERIFY(open_checkpoint(scratch / "c")->read("w") == old_data_);
        QCOMPARE(names_in(scratch.path()), Names{"c"});
    }

    void aSourceThatChangedIsRefused()
    {
        const Scratch scratch;
        const auto source = run_recipe(old_, scratch / "c");
        const Plan plan = make_plan(source->checkpoint(), {});
        VERIFY_ERROR(run_job(plan, {run_recipe(new_, scratch / "other")}, scratch / "out"), ErrorKind::Conflict,
                     "changed");
        const fs::path file = file_starting_with(scratch / "c", "rank-");
        fs::last_write_time(file, fs::last_write_time(file) + std::chrono::seconds(1));
        VERIFY_ERROR(run_job(plan, {source}, scratch / "out"), ErrorKind::Corrupt, "rank-00000", "changed");
    }
};

SHARDSCOPE_SUITE(PublishingTest)

} // namespace
} // namespace shardscope::test

#include "publishing_test.moc"
