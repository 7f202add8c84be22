#include "core/formats/open.hpp"
#include "core/inspect/health.hpp"
#include "core/run/scan.hpp"
#include "tests/formats/fixture.hpp"
#include "tests/support/files.hpp"
#include "tests/support/memory_store.hpp"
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
            files.push_back(entry.path().lexically_relative(folder));
        }
    }
    std::ranges::sort(files);
    return files;
}

/// Set by tests/stores: the address of a copy of tests/fixtures. If there is one, the suite runs on that alone.
std::string distant_fixtures()
{
    return qEnvironmentVariable("SHARDSCOPE_FIXTURES_AT").toStdString();
}

/// A copy of a fixture's folder: on the disk, in a store that has no paths, or on a server.
class StoredCopy {
public:
    StoredCopy(const Fixture& fixture, const std::string& name)
    {
        QFETCH_GLOBAL(const bool, in_memory);
        if (const std::string top = distant_fixtures(); !top.empty()) {
            path_ = top / fixture.folder().lexically_relative(project_file("tests/fixtures"));
        } else if (in_memory) {
            memory_ = MemoryStore::holding(fixture.folder(), "/" + name);
            path_ = memory_->address() + "/" + name;
        } else {
            path_ = scratch_ / name;
            fs::copy(fixture.folder(), path_, fs::copy_options::recursive);
        }
    }

    [[nodiscard]] const fs::path& path() const { return path_; }

    void write(const fs::path& file, const std::string& bytes) const
    {
        if (memory_) {
            memory_->put(Location(path_ / file).key(), bytes);
        } else {
            write_file(path_ / file, bytes);
        }
    }

private:
    Scratch scratch_;
    std::shared_ptr<MemoryStore> memory_;
    fs::path path_;
};

/// What every reader promises, checked on every fixture in every store.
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
        QTest::addColumn<bool>("in_memory");
        for (const std::string& name : Fixture::names()) {
            QTest::newRow(name.c_str()) << QString::fromStdString(name) << false;
            if (distant_fixtures().empty()) {
                QTest::newRow((name + " in memory").c_str()) << QString::fromStdString(name) << true;
            }
        }
    }

    void holdsWhatTheFrameworkSays()
    {
        const Fixture fixture = current();
        const StoredCopy copy(fixture, "c");
        const SourcePtr source = fixture.open(copy.path());
        QCOMPARE(source->checkpoint().format, fixture.expected().at("format").get<std::string>());
        QCOMPARE(source->checkpoint().mesh.ranks(), fixture.expected().at("ranks").get<int>());
        QCOMPARE(fixture.difference(*source, true), "");
        QVERIFY(!source->checkpoint().fingerprint.empty());
        QCOMPARE(source->checkpoint().fingerprint, fixture.open(copy.path())->checkpoint().fingerprint);
        const auto findings = verify_checkpoint(*source).findings;
        QVERIFY2(findings.empty(), findings.empty() ? "" : findings.front().message.c_str());
    }

    void aSliceIsThatPartOfTheWhole()
    {
        const StoredCopy copy(current(), "c");
        const SourcePtr source = current().open(copy.path());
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
        const StoredCopy copy(fixture, "café run");
        const SourcePtr source = fixture.open(copy.path() / "");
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
        if (!distant_fixtures().empty()) {
            QSKIP("The copies on a server are only read.");
        }
        const Fixture fixture = current();
        const StoredCopy copy(fixture, "c");
        const auto outcome = [&]() -> std::optional<std::string> {
            try {
                return fixture.difference(*fixture.open(copy.path()), false);
            } catch (const Error&) {
                return std::nullopt;
            }
        };
        const SourcePtr intact_source = fixture.open(copy.path());
        const Checkpoint& saved = intact_source->checkpoint();
        const bool is_covered = checksum_caveat(saved).empty();
        // A run folder falls back on another step, and says so.
        const auto falls_back = [&] {
            const SourcePtr other = fixture.open(copy.path());
            return other->checkpoint().location != saved.location && other->checkpoint().notes != saved.notes;
        };
        const auto files = files_of(fixture.folder());
        std::mt19937 engine(7);
        int refusals = 0;
        for (std::size_t i = 0; i < std::max<std::size_t>(files.size(), 12); ++i) {
            const fs::path& file = files[i % files.size()];
            const std::string intact = read_file(fixture.folder() / file);
            copy.write(file, intact.substr(0, engine() % intact.size()));
            const auto truncated = outcome();
            refusals += truncated ? 0 : 1;
            QVERIFY2(truncated.value_or("").empty() || falls_back(),
                     (file.string() + ": " + truncated.value_or("")).c_str());
            std::string flipped = intact;
            flipped[engine() % intact.size()] ^= 1;
            copy.write(file, flipped);
            const auto changed = outcome();
            // Where the format has no checksum, or none over its names, it may be another valid checkpoint.
            QVERIFY2(changed.value_or("").empty() || !is_covered || falls_back(),
                     (file.string() + ": " + changed.value_or("")).c_str());
            copy.write(file, intact);
        }
        QVERIFY(refusals > 0);
    }
};

SHARDSCOPE_SUITE(ContractTest)

} // namespace
} // namespace shardscope::test

#include "contract_test.moc"
