#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/plan/planner.hpp"
#include "core/storage/staging.hpp"
#include "core/storage/stores.hpp"
#include "tests/support/file_hook.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <algorithm>
#include <mutex>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

std::unique_ptr<Staging> staging_for(const Location& destination)
{
    return destination.store().stage(destination, {});
}

/// The names in `folder`, once any result that could not be published has been compared with `data` and removed.
Names names_but_for_kept(const fs::path& folder, const std::vector<std::byte>& data)
{
    for (const std::string& name : names_in(folder)) {
        if (name.starts_with("unpublished-") && open_checkpoint(folder / name)->read("w") == data) {
            fs::remove_all(folder / name);
        }
    }
    return names_in(folder);
}

/// Has nothing, and only the reading half.
class ReadOnlyStore final : public Store {
public:
    [[nodiscard]] std::string address() const override { return "shelf://a"; }
    [[nodiscard]] std::optional<StoreEntry> examine(const Location& /*location*/) const override { return {}; }
    [[nodiscard]] std::vector<StoreEntry> list(const Location& /*folder*/) const override { return {}; }
    [[nodiscard]] ByteSourcePtr open(const Location& /*file*/, const StoreEntry& /*entry*/) const override
    {
        return {};
    }
};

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
            QCOMPARE(names_but_for_kept(scratch.path(), new_data_), Names{"c"});
        }
        QVERIFY(failures >= 12);
    }

    void everythingIsSyncedBeforeTheRename()
    {
        const Scratch scratch;
        Names synced;
        Names synced_before_rename;
        {
            std::mutex mutex;
            const ScopedFileHook hook([&](FileOperation operation, const fs::path& file, std::uint64_t) {
                const std::scoped_lock lock(mutex);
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
        // The files are synced side by side, and then their folder.
        QCOMPARE(synced_before_rename.size(), expected.size());
        std::sort(synced_before_rename.begin(), std::prev(synced_before_rename.end()));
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
        const auto first = staging_for(scratch / "c");
        write_file(fs::path(first->path().key()) / "part", "busy");
        VERIFY_ERROR(save_checkpoint(new_, scratch / "c"), ErrorKind::Usage, "another job");
        QCOMPARE(read_file(fs::path(first->path().key()) / "part"), "busy");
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

    /// As where locks are local to a node: the second job finds a lock that nobody holds.
    void aRunningJobIsKnownWithoutItsLock()
    {
        const Scratch scratch;
        const auto first = staging_for(scratch / "c");
        write_file(first->path().key(), "first");
        QVERIFY(fs::remove(scratch / ".c.shardscope-tmp/lock"));
        VERIFY_ERROR(save_checkpoint(new_, scratch / "c"), ErrorKind::Usage, "another job");
        first->seal();
        first->publish(false);
        QCOMPARE(read_file(scratch / "c"), "first");
    }

    void aJobThatWasTakenForDeadPublishesNothing()
    {
        const Scratch scratch;
        const auto first = staging_for(scratch / "c");
        fs::remove(scratch / ".c.shardscope-tmp/lock");
        fs::remove(file_starting_with(scratch / ".c.shardscope-tmp", "job-"));
        const auto second = staging_for(scratch / "c");
        write_file(second->path().key(), "second");
        write_file(first->path().key(), "the rest of the first");
        VERIFY_ERROR(first->publish(true), ErrorKind::Usage, "took this one for dead");
        QVERIFY(!first->keep() && !fs::exists(scratch / "c"));
        second->publish(false);
        QCOMPARE(read_file(scratch / "c"), "second");
    }

    void aJobKilledOnAnotherMachineIsClearedToo()
    {
        const Scratch scratch;
        const fs::path leftovers = scratch / ".c.shardscope-tmp";
        save_checkpoint(new_, leftovers / "new/07/c");
        save_checkpoint(old_, leftovers / "old-07");
        write_file(leftovers / "job-07-elsewhere-1", "");
        VERIFY_ERROR(save_checkpoint(new_, scratch / "c"), ErrorKind::Usage, "already exists");
        QVERIFY(open_checkpoint(scratch / "c")->read("w") == old_data_);
        QCOMPARE(names_in(scratch.path()), Names{"c"});
    }

    void aMountThatCannotRenameIsFoundBeforeCopying()
    {
        const Scratch scratch;
        const ScopedFileHook hook([&](FileOperation operation, const fs::path&, std::uint64_t) {
            return operation == FileOperation::Rename ? ENOSYS : 0;
        });
        const Plan plan = make_plan(new_->checkpoint(), {});
        VERIFY_ERROR(check_destination(plan, scratch / "a/c", false), ErrorKind::Io, "a folder cannot be renamed");
        VERIFY_ERROR(run_job(plan, {new_}, scratch / "a/c"), ErrorKind::Io, "a folder cannot be renamed");
        VERIFY_ERROR(run_recipe(new_, scratch / "c.npz", {"--to", "npz"}), ErrorKind::Io, "a file cannot be renamed");
        QCOMPARE(names_in(scratch.path()), Names{});
    }

    void aResultThatCannotBePublishedIsKept()
    {
        for (const bool can_move : {true, false}) {
            const Scratch scratch;
            save_checkpoint(old_, scratch / "c");
            fs::path kept;
            try {
                bool has_failed = false;
                const ScopedFileHook hook([&](FileOperation operation, const fs::path&, std::uint64_t) {
                    has_failed = has_failed || operation == FileOperation::RenameWithFlags;
                    return has_failed && (operation != FileOperation::Rename || !can_move) ? EBUSY : 0;
                });
                save_checkpoint(new_, scratch / "c", overwrite_);
            } catch (const Error& error) {
                for (const Message::Part& part : error.message().parts()) {
                    kept = part.kind == Message::Part::Kind::File ? fs::path(part.name) : kept;
                }
            }
            QCOMPARE(kept.parent_path() == fs::canonical(scratch.path()), can_move);
            fs::rename(kept, scratch / "rescued");
            QVERIFY(open_checkpoint(scratch / "rescued")->read("w") == new_data_);
            QVERIFY(open_checkpoint(scratch / "c")->read("w") == old_data_);
        }
    }

    void onlyALackOfSpaceMakesReservingFail()
    {
        const Scratch scratch;
        int refusal = 0;
        const ScopedFileHook hook([&](FileOperation operation, const fs::path&, std::uint64_t) {
            return operation == FileOperation::Allocate ? refusal : 0;
        });
        for (const int harmless : {EINVAL, EPERM, EIO, ENODEV, 524}) {
            refusal = harmless;
            QVERIFY(run_recipe(new_, scratch / "c", {}, overwrite_)->read("w") == new_data_);
        }
        refusal = EDQUOT;
        VERIFY_ERROR(save_checkpoint(old_, scratch / "c", overwrite_), ErrorKind::Io, "quota is full");
    }

    void noticesHaveLevelsAndFiles()
    {
        const Scratch scratch;
        run_recipe(old_, scratch / "in", {"--to", "safetensors"});
        write_file(scratch / "in/config.json", "{}");
        const SourcePtr source = open_checkpoint(scratch / "in");
        const Plan plan = make_plan(source->checkpoint(), recipe_of({"--to", "safetensors"}));
        run_job(plan, {source}, scratch / "out");
        QCOMPARE(run_job(plan, {source}, scratch / "out", overwrite_).notices.size(), 1);
        write_file(scratch / "out/config.json", "[]");
        const JobResult result = run_job(plan, {source}, scratch / "out", overwrite_);
        QCOMPARE(result.notices.size(), 2);
        QVERIFY(result.notices[0].level == Notice::Level::Note && result.notices[1].level == Notice::Level::Warning);
        QCOMPARE(result.notices[1].message.facts().file, (scratch / "out/config.json").string());
        QCOMPARE(result.warnings.at(1), result.notices[1].message.text());
    }

    void aStoreWithoutTheWritingHalfSaysSo()
    {
        const auto store = std::make_shared<ReadOnlyStore>();
        add_store(store);
        VERIFY_ERROR(save_checkpoint(new_, "shelf://a/c"), ErrorKind::Unsupported, "shelf://a/c", "can only be read");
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
