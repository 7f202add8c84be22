#include "core/formats/open.hpp"
#include "tests/support/file_hook.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/writers.hpp"

#include <sys/stat.h>

#include <set>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

ino_t inode_of(const fs::path& path)
{
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

/// What a disk is sure to hold: each file's bytes and each folder's entries as they were when last synced.
class Disk {
public:
    explicit Disk(fs::path top) : top_(std::move(top))
    {
        sync(top_);
        for (const auto& entry : fs::recursive_directory_iterator(top_)) {
            sync(entry);
        }
    }

    void sync(const fs::path& path)
    {
        Node& node = nodes_[inode_of(path)] = {.is_folder = fs::is_directory(path)};
        if (!node.is_folder) {
            node.bytes = read_file(path);
            return;
        }
        for (const std::string& name : names_in(path)) {
            node.entries[name] = inode_of(path / name);
        }
    }

    /// Writes to `image` what a power cut would leave of `name`. Removals count at once, and renames only if `eager`.
    void cut_power(const std::string& name, bool eager, const fs::path& image) const
    {
        std::set<ino_t> alive;
        for (const auto& entry : fs::recursive_directory_iterator(top_)) {
            alive.insert(inode_of(entry));
        }
        const auto& synced = nodes_.at(inode_of(top_)).entries;
        fs::remove_all(image);
        restore(eager ? inode_of(top_ / name) : (synced.contains(name) ? synced.at(name) : 0), alive, image);
    }

private:
    struct Node {
        bool is_folder = false;
        std::string bytes;
        std::map<std::string, ino_t> entries;
    };

    void restore(ino_t inode, const std::set<ino_t>& alive, const fs::path& image) const
    {
        if (inode == 0 || !alive.contains(inode)) {
            return;
        }
        const Node node = nodes_.contains(inode) ? nodes_.at(inode) : Node{};
        if (!node.is_folder) {
            write_file(image, node.bytes);
            return;
        }
        fs::create_directory(image);
        for (const auto& [name, child] : node.entries) {
            restore(child, alive, image / name);
        }
    }

    fs::path top_;
    std::map<ino_t, Node> nodes_;
};

bool changes_disk(FileOperation operation)
{
    return operation != FileOperation::Examine && operation != FileOperation::Open && operation != FileOperation::Read;
}

class FaultsTest : public QObject {
    Q_OBJECT

    const TwoSteps steps_{6};

private slots:
    void everyWriteSyncAndRenameFailsInTurn_data() { add_writer_rows(); }

    void everyWriteSyncAndRenameFailsInTurn()
    {
        QFETCH(const Writer, writer);
        QFETCH(const bool, overwrite);
        const Scratch home;
        const SourcePtr source = run_recipe(steps_.new_step(), home / "source");
        int failing = 0;
        for (int operations = 1; failing < operations; ++failing) {
            const Scratch scratch;
            const fs::path destination = scratch / writer.name;
            if (overwrite) {
                run_recipe(steps_.old_step(), destination, writer.words);
            }
            std::string sentence;
            operations = 0;
            try {
                const ScopedFileHook hook([&](FileOperation operation, const fs::path&, std::uint64_t) {
                    // A refusal to reserve space is harmless.
                    return changes_disk(operation) && operation != FileOperation::Allocate && operations++ == failing
                               ? EIO
                               : 0;
                });
                run_recipe(source, destination, writer.words, {.work = {.threads = 1}, .overwrite = overwrite});
            } catch (const Error& error) {
                sentence = error.what();
            }
            const std::string step = steps_.step_at(destination);
            QVERIFY2(step == "new" || (!sentence.empty() && step == (overwrite ? "old" : "absent")), step.c_str());
            QVERIFY2(failing >= operations || sentence.find("Input/output error") != std::string::npos,
                     sentence.c_str());
            for (const std::string& name : names_in(scratch.path())) {
                if (name.starts_with("unpublished-")) {
                    QVERIFY2(sentence.find(name) != std::string::npos, sentence.c_str());
                    QCOMPARE(steps_.step_at(scratch / name), "new");
                    fs::remove_all(scratch / name);
                }
            }
            QCOMPARE(names_in(scratch.path()),
                     step == "absent" ? std::vector<std::string>{} : std::vector{writer.name});
            operations += sentence.empty() ? 0 : 1;
        }
        QVERIFY(failing >= 5);
        QCOMPARE(steps_.step_at(home / "source"), "new");
    }

    void thePowerIsCutAtEveryStep_data() { add_writer_rows(); }

    void thePowerIsCutAtEveryStep()
    {
        QFETCH(const Writer, writer);
        QFETCH(const bool, overwrite);
        const Scratch scratch;
        const Scratch images;
        if (overwrite) {
            run_recipe(steps_.old_step(), scratch / writer.name, writer.words);
        }
        Disk disk(scratch.path());
        int cuts = 0;
        const auto image = [&](int cut) { return images / std::to_string(cut) / writer.name; };
        const auto cut_power = [&] {
            for (const bool eager : {true, false}) {
                fs::create_directory(image(cuts).parent_path());
                disk.cut_power(writer.name, eager, image(cuts++));
            }
        };
        {
            const ScopedFileHook hook([&](FileOperation operation, const fs::path& path, std::uint64_t) {
                if (changes_disk(operation)) {
                    cut_power();
                }
                if (operation == FileOperation::Sync) {
                    disk.sync(path);
                }
                return 0;
            });
            run_recipe(steps_.new_step(), scratch / writer.name, writer.words,
                       {.work = {.threads = 1}, .overwrite = overwrite});
        }
        cut_power();
        std::set<std::string> outcomes;
        for (int cut = 0; cut < cuts; ++cut) {
            outcomes.insert(steps_.step_at(image(cut)));
        }
        QCOMPARE(outcomes, (std::set<std::string>{"new", overwrite ? "old" : "absent"}));
        QCOMPARE(steps_.step_at(image(cuts - 1)), "new");
    }

    void theSourceIsReplacedDuringTheJob_data() { add_writer_rows(); }

    /// The job holds some of the old files open, and so may finish from them.
    void theSourceIsReplacedDuringTheJob()
    {
        QFETCH(const Writer, writer);
        QFETCH(const bool, overwrite);
        const TwoSteps steps(1 << 17);
        const Scratch scratch;
        const SourcePtr source = run_recipe(steps.old_step(), scratch / writer.name, writer.words);
        run_recipe(steps.new_step(), scratch / "next" / writer.name, writer.words);
        bool is_replaced = false;
        const auto replace = [&](const Progress& progress) {
            if (progress.done_bytes > 0 && !std::exchange(is_replaced, true)) {
                if (!overwrite) {
                    fs::remove_all(scratch / writer.name);
                }
                fs::copy(scratch / "next" / writer.name, scratch / writer.name,
                         fs::copy_options::recursive | fs::copy_options::overwrite_existing);
            }
        };
        try {
            run_recipe(source, scratch / "out", {}, {.work = {.threads = 1, .on_progress = replace}});
            QCOMPARE(steps.step_at(scratch / "out"), "old");
        } catch (const Error& error) {
            QVERIFY2(error.kind() == ErrorKind::Corrupt || error.kind() == ErrorKind::NotFound, error.what());
            QCOMPARE(steps.step_at(scratch / "out"), "absent");
        }
        QVERIFY(is_replaced);
    }
};

SHARDSCOPE_SUITE(FaultsTest)

} // namespace
} // namespace shardscope::test

#include "faults_test.moc"
