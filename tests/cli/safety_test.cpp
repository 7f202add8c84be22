#include "tests/cli/harness.hpp"

#include <sys/stat.h>
#include <unistd.h>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

/// "750"
std::string mode_of(const fs::path& path)
{
    return QString::number(static_cast<int>(fs::status(path).permissions()), 8).toStdString();
}

/// No job harms a file that it was not asked to replace.
class SafetyTest : public QObject {
    Q_OBJECT

    const Scratch inputs_;
    const std::string weights_ = inputs_ / "weights.safetensors";

private slots:
    void initTestCase()
    {
        write_file(weights_, safetensors_bytes(R"({"a":{"dtype":"U8","shape":[4],"data_offsets":[0,4]},)"
                                               R"("b":{"dtype":"U8","shape":[4],"data_offsets":[4,8]}})",
                                               "abcdefgh"));
    }

    void aSourceIsKnownBehindLinks()
    {
        const Scratch scratch;
        output_of({"reshard", weights_, scratch / "real", "--ranks", "2", "--to", "torch"});
        for (const char* folder : {"soft", "hard"}) {
            fs::create_directory(scratch / folder);
        }
        for (const std::string& name : names_in(scratch / "real")) {
            fs::create_symlink("../real/" + name, scratch / "soft" / name);
            fs::create_hard_link(scratch / "real" / name, scratch / "hard" / name);
        }
        const std::string before = read_file(scratch / "real/consolidated.01.pth");
        for (const auto& [source, destination] : {std::pair("soft", "real"),
                                                  {"real", "soft"},
                                                  {"hard", "real"},
                                                  {"soft", "soft/consolidated.01.pth"},
                                                  {"real/consolidated.00.pth", "real/consolidated.01.pth"}}) {
            VERIFY_REFUSAL(run({"restore", scratch / source, scratch / destination, "--merge", "*=0", "--to", "torch",
                                "--overwrite"}),
                           2, "never modified");
        }
        QCOMPARE(read_file(scratch / "real/consolidated.01.pth"), before);
    }

    void otherShardsAndFurtherSourcesAreGuarded()
    {
        const Scratch scratch;
        output_of({"restore", weights_, scratch / "hf", "--to", "safetensors", "--max-shard-size", "4"});
        const std::string second = scratch / "hf/model-00002-of-00002.safetensors";
        const Outcome outcome = run(
            {"restore", scratch / "hf/model-00001-of-00002.safetensors", second, "--to", "safetensors", "--overwrite"});
        QCOMPARE(outcome.status, 2);
        VERIFY_CONTAINS(outcome.err, "never modified");

        fs::copy(scratch / "hf", scratch / "view", fs::copy_options::recursive | fs::copy_options::create_hard_links);
        for (const char* option : {"--fallback", "--like"}) {
            VERIFY_REFUSAL(run({"restore", weights_, scratch / "hf", "--to", "safetensors", "--overwrite", option,
                                scratch / "view"}),
                           2, "never modified");
        }
        QVERIFY(fs::exists(second));
    }

    void theTargetOfALinkIsNamed()
    {
        const Scratch scratch;
        output_of({"restore", weights_, scratch / "step-900"});
        fs::create_directory_symlink("step-900", scratch / "latest");
        const Outcome outcome = run({"restore", weights_, scratch / "latest/", "--overwrite"});
        QCOMPARE(outcome.status, 0);
        VERIFY_CONTAINS(outcome.out + outcome.err, "/step-900, to which");
        QVERIFY(fs::is_symlink(scratch / "latest"));
    }

    void aPrivateCheckpointStaysPrivate()
    {
        const Scratch scratch;
        const fs::path out = scratch / "out";
        output_of({"restore", weights_, out});
        const gid_t group = ::geteuid() == 0 ? 4242 : ::getegid();
        for (const std::string& name : names_in(out)) {
            fs::permissions(out / name, fs::perms(name == "manifest.json" ? 0640 : 0600));
        }
        QCOMPARE(::chown(out.c_str(), ::geteuid(), group), 0);
        fs::permissions(out, fs::perms(0750));
        output_of({"reshard", weights_, out, "--ranks", "2", "--overwrite"});
        QCOMPARE(mode_of(out), "750");
        for (const std::string& name : names_in(out)) {
            QCOMPARE(mode_of(out / name), name == "manifest.json" ? "640" : "600");
        }
        struct stat status{};
        QVERIFY(::stat(out.c_str(), &status) == 0 && status.st_gid == group);

        // A file becomes a folder, and a file again.
        const fs::path saved = scratch / "saved";
        output_of({"restore", weights_, saved, "--to", "torch"});
        fs::permissions(saved, fs::perms(0600));
        output_of({"reshard", weights_, saved, "--ranks", "2", "--to", "torch", "--overwrite"});
        QCOMPARE(mode_of(saved) + " " + mode_of(saved / "consolidated.00.pth"), "700 600");
        fs::permissions(saved / "consolidated.00.pth", fs::perms(0644));
        fs::permissions(saved / "consolidated.01.pth", fs::perms(0644));
        output_of({"restore", weights_, saved, "--to", "torch", "--overwrite"});
        QCOMPARE(mode_of(saved), "600");
    }

    void sideFilesStayOutOfTheSourceAndTheDestination()
    {
        const Scratch scratch;
        output_of({"restore", weights_, scratch / "in"});
        const Words before = names_in(scratch / "in");
        for (const char* option : {"--save-plan", "--save-recipe"}) {
            VERIFY_REFUSAL(
                run({"restore", scratch / "in", scratch / "out", "--dry-run", option, scratch / "in/x.json"}), 2,
                "inside the source");
            VERIFY_REFUSAL(run({"restore", scratch / "in", scratch / "out", option, scratch / "out/x.json"}), 2,
                           "in the way of the destination");
        }
        QCOMPARE(names_in(scratch / "in"), before);
        QCOMPARE(names_in(scratch.path()), Words{"in"});
    }

    void aDryRunFindsWhatCannotBePublished()
    {
        const Scratch scratch;
        if (in_shell(R"(unshare -rm mount -t tmpfs none "$1")", {scratch.path()}).status != 0) {
            QSKIP("This system lets no user mount a small file system");
        }
        const QString script = R"(exec unshare -rm sh -c 'mount -t tmpfs -o "$1" none "$2" &&
            exec "$0" restore "$3" "$2/$4" --overwrite --dry-run' "$0" "$@")";
        VERIFY_REFUSAL(in_shell(script, {"rw", scratch.path(), weights_, ""}), 2, "is a mount point");
        VERIFY_REFUSAL(in_shell(script, {"ro", scratch.path(), weights_, "a/b"}), 2, "ead-only");
    }
};

SHARDSCOPE_SUITE(SafetyTest)

} // namespace
} // namespace shardscope::test

#include "safety_test.moc"
