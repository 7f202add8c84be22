#include "core/formats/open.hpp"
#include "tests/cli/harness.hpp"
#include "tests/support/writers.hpp"

#include <QElapsedTimer>

#include <random>
#include <thread>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

Words job_words(const Writer& writer, const fs::path& source, const fs::path& destination, bool overwrite)
{
    Words words{writer.words.front() == "--ranks" ? "reshard" : "restore", source, destination};
    words.insert(words.end(), writer.words.begin(), writer.words.end());
    if (overwrite) {
        words.emplace_back("--overwrite");
    }
    return words;
}

void start(QProcess& process, const Words& words)
{
    start_shell(process, R"(exec "$0" "$@")", words);
    process.waitForStarted();
}

/// What happens to real processes, on real file systems.
class AccidentsTest : public QObject {
    Q_OBJECT

    const TwoSteps steps_{1 << 16};
    const Scratch sources_;

private slots:
    void initTestCase()
    {
        run_recipe(steps_.old_step(), sources_ / "old");
        run_recipe(steps_.new_step(), sources_ / "new");
    }

    void cleanup()
    {
        QCOMPARE(steps_.step_at(sources_ / "old"), "old");
        QCOMPARE(steps_.step_at(sources_ / "new"), "new");
    }

    void aJobIsKilledAtRandomMoments_data() { add_writer_rows(); }

    void aJobIsKilledAtRandomMoments()
    {
        QFETCH(const Writer, writer);
        QFETCH(const bool, overwrite);
        const Scratch scratch;
        const fs::path destination = scratch / writer.name;
        const fs::path hidden = scratch / ("." + writer.name + ".shardscope-tmp");
        std::mt19937 random(11);
        std::map<std::string, int> outcomes;
        // Moments count from when the job first touches the disk. The first job is left alone, to time it.
        qint64 lifetime = 0;
        for (int kills = 0; kills < (is_thorough() ? 200 : 4);) {
            run_recipe(steps_.old_step(), destination, writer.words, {.overwrite = true});
            QCOMPARE(names_in(scratch.path()), Words{writer.name});
            if (!overwrite) {
                fs::remove_all(destination);
            }
            QProcess job;
            start(job, job_words(writer, sources_ / "new", destination, overwrite));
            while (!fs::exists(hidden) && !job.waitForFinished(0)) {
            }
            QElapsedTimer clock;
            clock.start();
            if (lifetime != 0) {
                std::this_thread::sleep_for(std::chrono::nanoseconds(random() % lifetime));
                job.kill();
            }
            job.waitForFinished();
            const std::string step = steps_.step_at(destination);
            if (job.exitStatus() == QProcess::NormalExit) {
                QCOMPARE(step, "new");
                lifetime = lifetime == 0 ? clock.nsecsElapsed() : std::max<qint64>(1, lifetime * 9 / 10);
                continue;
            }
            ++kills;
            ++outcomes[step];
            QVERIFY2(step == "new" || step == (overwrite ? "old" : "absent"), step.c_str());
            for (const fs::path& leftover : {hidden, hidden / "new", hidden / "new" / writer.name}) {
                QVERIFY_THROWS_EXCEPTION(Error, open_checkpoint(leftover));
            }
        }
        for (const auto& [step, count] : outcomes) {
            qInfo("%s: %d", step.c_str(), count);
        }
    }

    void twoJobsRaceForOneDestination_data() { add_writer_rows(); }

    void twoJobsRaceForOneDestination()
    {
        QFETCH(const Writer, writer);
        QFETCH(const bool, overwrite);
        for (int round = 0; round < (is_thorough() ? 20 : 1); ++round) {
            const Scratch scratch;
            std::map<std::string, QProcess> jobs;
            for (const char* step : {"old", "new"}) {
                start(jobs[step], job_words(writer, sources_ / step, scratch / writer.name, overwrite));
            }
            Words winners;
            for (auto& [step, job] : jobs) {
                job.waitForFinished();
                const std::string said = job.readAllStandardError().toStdString();
                if (job.exitCode() == 0) {
                    winners.push_back(step);
                } else {
                    QVERIFY2(contains(said, "another job") || contains(said, "already exists"), said.c_str());
                }
            }
            QVERIFY(overwrite || winners.size() == 1);
            QCOMPARE(std::ranges::count(winners, steps_.step_at(scratch / writer.name)), 1);
            QCOMPARE(names_in(scratch.path()), Words{writer.name});
        }
    }

    void aDiskFillsOrIsReadOnly_data() { add_writer_rows(); }

    void aDiskFillsOrIsReadOnly()
    {
        QFETCH(const Writer, writer);
        QFETCH(const bool, overwrite);
        const Scratch scratch;
        if (in_shell(R"(unshare -rm mount -t tmpfs none "$1")", {scratch.path()}).status != 0) {
            QSKIP("This system lets no user mount a small file system");
        }
        fs::create_directories(scratch / "disk");
        fs::create_directories(scratch / "before");
        if (overwrite) {
            run_recipe(steps_.old_step(), scratch / "before" / writer.name, writer.words);
        }
        // The tensors alone would just fit, so the job starts, and the disk fills as it writes.
        const std::string script = R"sh(cd "$1"; how=$2; shift 2
            mount -t tmpfs none disk && cp -r before/. disk || exit 99
            mount -o "remount,$how,size=$(($(df -k --output=used disk | tail -1) + 2048))k" disk || exit 99
            "$0" "$@"; status=$?; rm -rf after; cp -r disk after; exit $status)sh";
        for (const auto& [how, said] : {std::pair("rw", "disk is full"), std::pair("ro", "ead-only")}) {
            Words words{script, scratch.path(), how};
            std::ranges::copy(job_words(writer, sources_ / "new", "disk/" + writer.name, overwrite),
                              std::back_inserter(words));
            const Outcome outcome = in_shell(R"(script=$1; shift; exec unshare -rm sh -c "$script" "$0" "$@")", words);
            QCOMPARE(outcome.status, 2);
            VERIFY_CONTAINS(outcome.err, said);
            QVERIFY2(!contains(outcome.err, "is needed"), outcome.err.c_str());
            QCOMPARE(steps_.step_at(scratch / "after" / writer.name), overwrite ? "old" : "absent");
            QCOMPARE(names_in(scratch / "after"), names_in(scratch / "before"));
        }
    }
};

SHARDSCOPE_SUITE(AccidentsTest)

} // namespace
} // namespace shardscope::test

#include "accidents_test.moc"
