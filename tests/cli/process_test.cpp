#include "tests/cli/harness.hpp"

#include <csignal>

namespace shardscope::test {
namespace {

class ProcessTest : public QObject {
    Q_OBJECT

    /// A sparse file with one tensor of zeros.
    static std::string write_zeros(const Scratch& scratch, std::uint64_t size_bytes)
    {
        const std::string size = std::to_string(size_bytes);
        const std::string start =
            safetensors_bytes(R"({"w":{"dtype":"U8","shape":[)" + size + R"(],"data_offsets":[0,)" + size + "]}}", "");
        const auto file = scratch / "zeros.safetensors";
        write_file(file, start);
        std::filesystem::resize_file(file, start.size() + size_bytes);
        return file;
    }

private slots:
    void reportsOutputThatCannotBeWritten()
    {
        const Scratch scratch;
        const std::string sample = write_sample(scratch);
        VERIFY_REFUSAL(in_shell(R"("$0" ls "$1" >/dev/full)", {sample}), 2, "standard output", "No space left");
        VERIFY_REFUSAL(in_shell(R"("$0" cat "$1" model/abc --raw >/dev/full)", {sample}), 2, "standard output");
    }

    void runningOutOfRoomLeavesNothing()
    {
        const Scratch scratch;
        const Scratch out;
        VERIFY_REFUSAL(
            in_shell(R"(ulimit -f 100; "$0" restore "$1" "$2" --json)", {write_zeros(scratch, 1 << 20), out / "x"}), 2,
            out.path(), "too large");
        QCOMPARE(names_in(out.path()), Words{});
    }

    void aSignalCancelsAJobCleanly()
    {
        const Scratch scratch;
        const Scratch out;
        QProcess job;
        start_shell(job, R"(exec "$0" restore "$1" "$2" --threads 1)", {write_zeros(scratch, 2ULL << 30U), out / "x"});
        while (names_in(out.path()).empty()) {
            QVERIFY2(!job.waitForFinished(1), job.readAllStandardError());
        }
        job.terminate();
        QVERIFY(job.waitForFinished(-1));
        QCOMPARE(job.exitStatus(), QProcess::CrashExit);
        QCOMPARE(job.exitCode(), SIGTERM);
        QCOMPARE(names_in(out.path()), Words{});
    }
};

SHARDSCOPE_SUITE(ProcessTest)

} // namespace
} // namespace shardscope::test

#include "process_test.moc"
