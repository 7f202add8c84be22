#include "core/formats/open.hpp"
#include "core/inspect/salvage.hpp"
#include "core/inspect/sound_step.hpp"
#include "core/plan/planner.hpp"
#include "tests/formats/fixture.hpp"
#include "tests/support/file_hook.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"

#include <atomic>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

/// A look-up, an open or a read that fails says nothing about a checkpoint. Checked on every fixture.
class ReadFaultsTest : public QObject {
    Q_OBJECT

    static Fixture fixture_in_turn()
    {
        QFETCH_GLOBAL(const QString, name);
        return Fixture(name.toStdString());
    }

    /// Fails one file operation of `work` at a time, spread evenly over each kind. Every try must give what `work`
    /// gives unhindered, or stop with an error that blames neither the data nor the person.
    static void checkUnderFaults(const std::function<std::string()>& work)
    {
        const int tries = qEnvironmentVariableIsSet("SHARDSCOPE_THOROUGH") ? 1000 : 6;
        std::array<std::atomic<int>, 8> counts{};
        std::string unhindered;
        {
            const ScopedFileHook hook([&](FileOperation operation, const auto&, std::uint64_t) {
                ++counts.at(static_cast<std::size_t>(operation));
                return 0;
            });
            unhindered = work();
        }
        int stops = 0;
        for (const FileOperation failing : {FileOperation::Examine, FileOperation::Open, FileOperation::Read}) {
            const int count = counts.at(static_cast<std::size_t>(failing));
            for (int nth = count - 1, turn = 0; nth >= 0; nth -= 1 + count / tries, ++turn) {
                const int error_number = std::array{EIO, EMFILE, ESTALE}[turn % 3];
                std::atomic<int> seen = 0;
                const ScopedFileHook hook([&](FileOperation operation, const auto&, std::uint64_t) {
                    return operation == failing && seen++ == nth ? error_number : 0;
                });
                try {
                    QCOMPARE(work(), unhindered);
                } catch (const Error& error) {
                    QVERIFY2(error.kind() == ErrorKind::Io, error.what());
                    QCOMPARE(error.message().facts().cause, Cause::Unavailable);
                    ++stops;
                }
            }
        }
        QVERIFY(stops > 0);
    }

private slots:
    void initTestCase_data()
    {
        QTest::addColumn<QString>("name");
        for (const std::string& name : Fixture::names()) {
            QTest::newRow(name.c_str()) << QString::fromStdString(name);
        }
    }

    void nothingBecomesAFindingOrAPlaceholder()
    {
        const Fixture fixture = fixture_in_turn();
        checkUnderFaults([&] {
            const SourcePtr source = fixture.open();
            const Plan plan = skipping_damage(make_plan(source->checkpoint(), {}), {source}, {});
            return fmt::format("{} {} {} {}", source->checkpoint().fingerprint, source->checkpoint().notes.size(),
                               plan.count(Verdict::Load), verify_checkpoint(*source).findings.size());
        });
    }

    void noRunIsRolledBack()
    {
        const Scratch run;
        for (const char* step : {"step-1", "step-2"}) {
            fs::copy(fixture_in_turn().folder(), run / step, fs::copy_options::recursive);
        }
        const auto newest = [&] {
            const std::vector<StepCandidate> steps{{fixture_in_turn().start(run / "step-2")},
                                                   {fixture_in_turn().start(run / "step-1")}};
            return first_sound_step(steps).path.value_or("none").text();
        };
        QCOMPARE(newest(), fixture_in_turn().start(run / "step-2").string());
        checkUnderFaults(newest);
    }
};

SHARDSCOPE_SUITE(ReadFaultsTest)

} // namespace
} // namespace shardscope::test

#include "read_faults_test.moc"
