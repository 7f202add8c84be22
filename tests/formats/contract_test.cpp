#include "core/formats/open.hpp"
#include "core/run/scan.hpp"
#include "tests/formats/fixture.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"
#include <nlohmann/json.hpp>
#include <random>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_of(const fs::path& folder)
{
    std::vector<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.is_regular_file() && entry.file_size() > 0 && entry.path().filename() != "expected.json") {
            files.push_back(entry.path());
        }
    }
    std::ranges::sort(files);
    return files;
}

/// What every reader promises, checked on every fixture.
class ContractTest : public QObject {
    Q_OBJECT

    static Fixture current()
    {
        QFETCH_GLOBAL(const QString, name);
        return Fixture(name.toStdString());
    }

private slots:
    void initTestCase_data()
    {
        QTest::addColumn<QString>("name");
        for (const std::string& name : Fixture::names()) {
            QTest::newRow(name.c_str()) << QString::fromStdString(name);
        }
    }

    void holdsWhatTheFrameworkSays()
    {
        const Fixture fixture = current();
        const SourcePtr source = fixture.open();
        QCOMPARE(source->checkpoint().format, fixture.expected().at("format").get<std::string>());
        QCOMPARE(source->checkpoint().mesh.ranks(), fixture.expected().at("ranks").get<int>());
        QCOMPARE(fixture.difference(*source, true), "");
        QVERIFY(!source->checkpoint().fingerprint.empty());
        QCOMPARE(source->checkpoint().fingerprint, fixture.open()->checkpoint().fingerprint);
        const auto findings = verify_checkpoint(*source).findings;
        QVERIFY2(findings.empty(), findings.empty() ? "" : findings.front().message.c_str());
    }

    void aSliceIsThatPartOfTheWhole()
    {
        const SourcePtr source = current().open();
        std::mt19937 engine(7);
        for (std::size_t i = 0; i < source->checkpoint().leaves.size(); ++i) {
            const Leaf& leaf = source->checkpoint().leaves[i];
            if (leaf.size_bytes() == 0) {
                continue;
            }
            Box box = Box::whole(leaf.type->shape);
            std::vector<std::byte> whole(leaf.size_bytes());
            source->read(i, box, whole);
            for (std::size_t d = 0; d < box.dimensions(); ++d) {
                box.offset[d] = static_cast<std::int64_t>(engine() % box.shape[d]);
                box.shape[d] = 1 + static_cast<std::int64_t>(engine() % (box.shape[d] - box.offset[d]));
            }
            std::vector<std::byte> slice(box.element_count() * item_bytes(leaf.type->dtype));
            source->read(i, box, slice);
            QVERIFY2(slice == slice_of(whole, *leaf.type, box), leaf.path.c_str());
        }
    }

    void survivesTheNativeFormatAndAnAwkwardPath()
    {
        const Fixture fixture = current();
        const Scratch scratch;
        fs::copy(fixture.folder(), scratch / "café run", fs::copy_options::recursive);
        const SourcePtr source = fixture.open(scratch / "café run/");
        const SourcePtr restored = run_recipe(source, scratch / "restored");
        QCOMPARE(fixture.difference(*restored, true), "");
        QVERIFY(restored->checkpoint().nodes == source->checkpoint().nodes);
        if (std::ranges::none_of(source->checkpoint().leaves, [](const Leaf& leaf) { return leaf.rank.has_value(); })) {
            QCOMPARE(fixture.difference(*run_recipe(source, scratch / "on-3", {"--ranks", "3"}), false), "");
        }
    }

    /// Any other exception, or a crash, fails the test.
    void damageEndsInAnErrorOrDoesNoHarm()
    {
        const Fixture fixture = current();
        const Scratch scratch;
        fs::copy(fixture.folder(), scratch / "c", fs::copy_options::recursive);
        const auto outcome = [&]() -> std::optional<std::string> {
            try {
                return fixture.difference(*fixture.open(scratch / "c"), false);
            } catch (const Error&) {
                return std::nullopt;
            }
        };
        const auto files = files_of(scratch / "c");
        std::mt19937 engine(7);
        int refusals = 0;
        for (std::size_t i = 0; i < std::max<std::size_t>(files.size(), 12); ++i) {
            const fs::path& file = files[i % files.size()];
            const std::string intact = read_file(file);
            write_file(file, intact.substr(0, engine() % intact.size()));
            const auto truncated = outcome();
            refusals += truncated ? 0 : 1;
            // A run folder falls back on an earlier step, and says so.
            QVERIFY2(truncated.value_or("").empty() || !fixture.open(scratch / "c")->checkpoint().notes.empty(),
                     (file.string() + ": " + truncated.value_or("")).c_str());
            write_file(file, intact);
            flip_bit(file, engine() % intact.size());
            outcome(); // Where the format has no checksum, it may be another valid checkpoint.
            write_file(file, intact);
        }
        QVERIFY(refusals > 0);
    }
};

SHARDSCOPE_SUITE(ContractTest)

} // namespace
} // namespace shardscope::test

#include "contract_test.moc"
