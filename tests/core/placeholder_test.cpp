#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/plan/planner.hpp"
#include "tests/support/file_hook.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

std::string verdicts(const Checkpoint& source, const std::vector<std::string>& words)
{
    std::string text;
    for (const PlanEntry& entry : make_plan(source, recipe_of(words)).entries) {
        text += (text.empty() ? "" : " ") + entry.path +
                (entry.verdict == Verdict::Load ? "" : "=" + std::string(name_of(entry.verdict)));
    }
    return text;
}

const Leaf& leaf_at(const SourcePtr& source, std::string_view path)
{
    return source->checkpoint().leaves[source->checkpoint().find(path)];
}

/// Orbax's Placeholder, on {params: {w: f32[8], b: f32[2]}, opt: [f32[3], f32[3]], step: 7}.
class PlaceholderTest : public QObject {
    Q_OBJECT

    const std::vector<float> w_{0, 1, 2, 3, 4, 5, 6, 7};
    const std::vector<float> b_{8, 9};
    const std::vector<float> mu_{10, 11, 12};
    const std::vector<float> nu_{13, 14, 15};
    std::unique_ptr<Scratch> scratch_;
    SourcePtr saved_;

    SourcePtr restore(const std::vector<std::string>& words)
    {
        return run_recipe(saved_, *scratch_ / "restored", words);
    }

private slots:
    void init()
    {
        scratch_ = std::make_unique<Scratch>();
        const auto tree =
            CheckpointBuilder(Mesh::parse("2"))
                .tensor("params/w", {DType::Float32, {8}}, view_of(w_))
                .tensor("params/b", {DType::Float32, {2}}, view_of(b_), std::make_shared<Layout>(Layout{.ranks = {1}}))
                .node("opt", {.container = ContainerKind::List})
                .tensor("opt/0", {DType::Float32, {3}}, view_of(mu_))
                .tensor("opt/1", {DType::Float32, {3}}, view_of(nu_))
                .value("step", std::int64_t{7});
        saved_ = run_recipe(tree.build(), *scratch_ / "saved");
    }

    void oneLeafIsSkippedAndTheRestLoaded()
    {
        const auto restored = restore({"--skip", "params/b"});
        QCOMPARE(leaf_at(restored, "params/b").kind, LeafKind::Placeholder);
        QCOMPARE(values_of<float>(*restored, "params/w"), w_);
        QCOMPARE(values_of<float>(*restored, "opt/0"), mu_);
        QVERIFY(leaf_at(restored, "step").value == Value(std::int64_t{7}));
        QVERIFY(make_plan(saved_->checkpoint(), recipe_of({"--skip", "params/b"})).totals == (ByteCounts{56, 56, 8}));
    }

    void everyLeafCanBeAPlaceholder()
    {
        QCOMPARE(verdicts(restore({"--skip", "*"})->checkpoint(), {}),
                 "params/w=placeholder params/b=placeholder opt/0=placeholder opt/1=placeholder step=placeholder");
    }

    void listIndicesAreKept()
    {
        const auto restored = restore({"--skip", "opt/0"});
        QCOMPARE(leaf_at(restored, "opt/0").kind, LeafKind::Placeholder);
        QCOMPARE(values_of<float>(*restored, "opt/1"), nu_);
        QCOMPARE(restored->checkpoint().nodes.at("opt").container, ContainerKind::List);
    }

    void destroyedDataIsNotMissed()
    {
        std::filesystem::remove(file_starting_with(*scratch_ / "saved", "rank-00001"));
        saved_ = open_checkpoint(*scratch_ / "saved");
        VERIFY_ERROR(restore({}), ErrorKind::Corrupt, "'params/b'", "rank-00001", "missing");
        QCOMPARE(values_of<float>(*restore({"--skip", "params/b"}), "params/w"), w_);
    }

    void skippedDataIsNeverOpened()
    {
        std::atomic<int> touches = 0;
        const ScopedFileHook hook([&](FileOperation, const std::filesystem::path& file, std::uint64_t) {
            touches += file.string().find("saved/rank-00001") != std::string::npos ? 1 : 0;
            return 0;
        });
        restore({"--skip", "params/b"});
        QCOMPARE(touches.load(), 0);
        QCOMPARE(values_of<float>(*saved_, "params/b"), b_);
        QVERIFY(touches > 0);
    }

    void aMarkCoversItsSubtreeAndLaterMarksOverride()
    {
        const Checkpoint& saved = saved_->checkpoint();
        QCOMPARE(verdicts(saved, {"--skip", "params"}), "params/w=placeholder params/b=placeholder opt/0 opt/1 step");
        QCOMPARE(verdicts(saved, {"--skip", "opt", "--keep", "opt/1"}),
                 "params/w params/b opt/0=placeholder opt/1 step");
        QCOMPARE(verdicts(saved, {"--keep", "opt/1", "--skip", "opt"}),
                 "params/w params/b opt/0=placeholder opt/1=placeholder step");
        QCOMPARE(verdicts(saved, {"--skip", "params/b", "--only", "params", "--only", "step", "--keep", "opt/0"}),
                 "params/w params/b=placeholder opt/0 opt/1=placeholder step");
        VERIFY_ERROR(verdicts(saved, {"--only", "parms/w"}), ErrorKind::Usage, "'parms/w'", "'params/w'");
    }

    void reshardingAndSkippingCombine()
    {
        const auto restored = restore({"--ranks", "4", "--shard", "params/w=ranks", "--skip", "params/b"});
        const std::vector<Shard> quarters{{0, {{0}, {2}}}, {1, {{2}, {2}}}, {2, {{4}, {2}}}, {3, {{6}, {2}}}};
        QVERIFY(shards_of(leaf_at(restored, "params/w"), restored->checkpoint().mesh) == quarters);
        QCOMPARE(values_of<float>(*restored, "params/w"), w_);
        QCOMPARE(leaf_at(restored, "params/b").kind, LeafKind::Placeholder);
    }

    void aSavedPlaceholderKeepsItsTypeAndHasNoData()
    {
        const TensorType type{DType::BFloat16, {4, 2}};
        const auto tree =
            CheckpointBuilder().placeholder("a", type).tensor("b", {DType::Float32, {2}}, view_of(b_)).build();
        const auto again = run_recipe(run_recipe(tree, *scratch_ / "once"), *scratch_ / "twice", {"--ranks", "3"});
        QCOMPARE(verdicts(again->checkpoint(), {}), "a=placeholder b");
        QVERIFY(leaf_at(again, "a").type == type);
        VERIFY_ERROR(again->read("a"), ErrorKind::Placeholder, "'a'", "Placeholder");
        QCOMPARE(values_of<float>(*again, "b"), b_);
    }

    void emptyContainersNullsAndStringsAreLeaves()
    {
        saved_ = CheckpointBuilder()
                     .value("dict", EmptyContainer{})
                     .value("list", EmptyContainer{ContainerKind::List})
                     .value("none", {})
                     .value("text", std::string("private"))
                     .build();
        QCOMPARE(verdicts(restore({"--skip", "*"})->checkpoint(), {}),
                 "dict=placeholder list=placeholder none=placeholder text=placeholder");
        QVERIFY(read_file(*scratch_ / "restored/manifest.json").find("private") == std::string::npos);
    }
};

SHARDSCOPE_SUITE(PlaceholderTest)

} // namespace
} // namespace shardscope::test

#include "placeholder_test.moc"
