#include "core/formats/joining/join.hpp"
#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/rank_view.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

using Words = std::vector<std::string>;
using Ints = std::vector<std::int32_t>;

/// "path=contents" for each leaf that one rank of a saved checkpoint has.
std::string seen_by(const Source& source, int rank)
{
    const Plan plan = make_plan(source.checkpoint(), {});
    const RankManifest manifest = rank_manifest(plan, rank);
    Words leaves;
    for (std::size_t i = 0; i < manifest.portions.size(); ++i) {
        const Leaf& leaf = manifest.tree.leaves[i];
        Shape numbers;
        for (const Box& box : leaf.has_data() ? manifest.portions[i].boxes : std::vector<Box>{}) {
            Ints part(box.element_count());
            source.read(plan.entries[manifest.portions[i].entry].origin->leaf, box,
                        std::as_writable_bytes(std::span(part)));
            numbers.insert(numbers.end(), part.begin(), part.end());
        }
        leaves.push_back(leaf.path + "=" +
                         (leaf.kind == LeafKind::Placeholder ? "P"
                          : leaf.has_data()                  ? join(numbers, ",")
                                                             : describe(leaf.value)));
    }
    return join(leaves, " ");
}

std::string layouts(const Checkpoint& source, const Words& words)
{
    const Plan plan = make_plan(source, recipe_of(words));
    require_no_problems(plan.problems);
    Words described;
    std::ranges::transform(plan.target.leaves, std::back_inserter(described), describe_layout);
    return join(described, " | ");
}

SourcePtr tree_of(const std::vector<std::pair<std::string, Shape>>& tensors)
{
    CheckpointBuilder builder;
    for (const auto& [path, shape] : tensors) {
        builder.placeholder(path, TensorType{DType::Float32, shape});
    }
    return builder.build();
}

/// TorchSnapshot's elasticity. Saved on 2 ranks: `sh` is 0..5 sharded, `rep` is replicated, and `own` is 100 + rank.
class ElasticityTest : public QObject {
    Q_OBJECT

    const Ints counting_{0, 1, 2, 3, 4, 5, 6, 7};
    const Ints own_{100, 101};
    std::unique_ptr<Scratch> scratch_;

    SourcePtr saved(const Ints& own) const
    {
        CheckpointBuilder builder(Mesh::parse("2"));
        builder.tensor("sh", {DType::Int32, {6}}, view_of(counting_).first(24), layout_over({{"ranks"}}))
            .value("rep", std::int64_t{7});
        for (const int rank : {0, 1}) {
            builder.leaf({.path = "own", .type = TensorType{DType::Int32, {1}}, .rank = rank},
                         view_of(own).subspan(4 * static_cast<std::size_t>(rank), 4));
        }
        return builder.build();
    }

    std::string world(const Words& words, const SourcePtr& source = nullptr)
    {
        const auto result =
            run_recipe(source ? source : saved(own_), *scratch_ / "result", words, {.overwrite = true, .verify = true});
        Words ranks;
        for (int rank = 0; rank < result->checkpoint().mesh.ranks(); ++rank) {
            ranks.push_back(seen_by(*result, rank));
        }
        return join(ranks, " / ");
    }

private slots:
    void init() { scratch_ = std::make_unique<Scratch>(); }

    void theSameWorldNeedsNoPolicy()
    {
        QCOMPARE(world({"--ranks", "2"}), "sh=0,1,2 rep=7 own=100 / sh=3,4,5 rep=7 own=101");
    }

    void anotherWorldDemandsOne()
    {
        for (const char* ranks : {"1", "3"}) {
            VERIFY_ERROR(world({"--ranks", ranks}), ErrorKind::Conflict, "'own'", "--per-rank own=keep");
            VERIFY_ERROR(world({"--ranks", ranks, "--per-rank", "*=keep", "--per-rank", "own=fail"}),
                         ErrorKind::Conflict, "'own'");
        }
    }

    void aDroppedRanksStateIsListed()
    {
        QCOMPARE(world({"--ranks", "1", "--per-rank", "own=keep"}), "sh=0,1,2,3,4,5 rep=7 own=100");
        const Plan plan = make_plan(saved(own_)->checkpoint(), recipe_of({"--ranks", "1", "--per-rank", "own=keep"}));
        QCOMPARE(plan.entries.back().verdict, Verdict::Unused);
        QCOMPARE(plan.totals.skipped, 4U);
    }

    void aNewRankGetsWhatThePolicySays()
    {
        const auto on_three = [&](const std::string& policy) {
            return world({"--ranks", "3", "--per-rank", "own=" + policy});
        };
        QCOMPARE(on_three("keep"), "sh=0,1 rep=7 own=100 / sh=2,3 rep=7 own=101 / sh=4,5 rep=7 own=P");
        QCOMPARE(on_three("keep:1"), "sh=0,1 rep=7 own=100 / sh=2,3 rep=7 own=101 / sh=4,5 rep=7 own=101");
        QCOMPARE(on_three("copy:1"), "sh=0,1 rep=7 own=101 / sh=2,3 rep=7 own=101 / sh=4,5 rep=7 own=101");
        QCOMPARE(on_three("placeholder"), "sh=0,1 rep=7 own=P / sh=2,3 rep=7 own=P / sh=4,5 rep=7 own=P");
        VERIFY_ERROR(on_three("copy:2"), ErrorKind::Conflict, "'own'", "rank 2 does not have");
        VERIFY_ERROR(on_three("share"), ErrorKind::Usage, "'share'", "copy:RANK");
    }

    void copiesCountAsReplicatedOnlyIfTheyAreEqual()
    {
        const Words words{"--ranks", "3", "--only", "own", "--per-rank", "own=replicated"};
        VERIFY_ERROR(world(words), ErrorKind::Conflict, "'own'", "ranks 0 and 1", "[0]");
        QCOMPARE(names_in(scratch_->path()), Words{});
        const Ints equal{5, 5};
        QCOMPARE(world(words, saved(equal)), "sh=P rep=P own=5 / sh=P rep=P own=5 / sh=P rep=P own=5");
        const auto values = CheckpointBuilder(Mesh::parse("2"))
                                .leaf({.path = "own", .kind = LeafKind::Value, .rank = 0, .value = true})
                                .leaf({.path = "own", .kind = LeafKind::Value, .rank = 1, .value = false})
                                .build();
        VERIFY_ERROR(require_no_problems(make_plan(values->checkpoint(), recipe_of(words)).problems),
                     ErrorKind::Conflict, "differs between ranks 0 and 1");
    }

    void aShardedTensorCanBeWantedWhole()
    {
        QCOMPARE(world({"--ranks", "3", "--skip", "own", "--shard", "sh=-"}),
                 "sh=0,1,2,3,4,5 rep=7 own=P / sh=0,1,2,3,4,5 rep=7 own=P / sh=0,1,2,3,4,5 rep=7 own=P");
    }

    void aRankLoadsWhatItNeverSavedAndDropsWhatItDidAtAnyDepth()
    {
        const auto on = [](int rank) { return std::make_shared<Layout>(Layout{.ranks = {rank}}); };
        const auto tables = CheckpointBuilder(Mesh::parse("2"))
                                .node("m/tables", {.container = ContainerKind::List})
                                .tensor("m/tables/0/w", {DType::Int32, {2}}, view_of(counting_).first(8), on(0))
                                .tensor("m/tables/1/w", {DType::Int32, {2}}, view_of(counting_).last(8), on(1))
                                .build();
        const Words words{"--ranks", "3", "--place", "m/tables/0=2", "--place", "m/tables/1=0,2"};
        QCOMPARE(world(words, tables), "m/tables/1/w=6,7 /  / m/tables/0/w=0,1 m/tables/1/w=6,7");
        const Plan plan = make_plan(tables->checkpoint(), recipe_of(words));
        QCOMPARE(rank_manifest(plan, 2).tree.nodes.at("m/tables").container, ContainerKind::List);
        QVERIFY(rank_manifest(plan, 1).tree.nodes.empty());
        VERIFY_ERROR(rank_manifest(plan, 3), ErrorKind::Usage, "rank 3");
        VERIFY_ERROR(world({"--ranks", "3", "--place", "m=3"}, tables), ErrorKind::Usage, "--place", "0 to 2");
    }

    void aPipelineStageIsCutWithinItself()
    {
        QCOMPARE(world({"--mesh", "pp=2,tp=2", "--only", "sh", "--shard", "sh=tp", "--place", "sh=pp:1"}),
                 "rep=P own=P / rep=P own=P / sh=0,1,2 rep=P own=P / sh=3,4,5 rep=P own=P");
        VERIFY_ERROR(world({"--mesh", "pp=2,tp=2", "--skip", "own", "--shard", "sh=tp", "--place", "sh=0,2"}),
                     ErrorKind::Conflict, "'sh'", "nothing holds [3:6]");
    }

    void eachTargetBoxIsFilledFromItsIntersections()
    {
        const auto source = saved(own_);
        const Plan plan = make_plan(source->checkpoint(), recipe_of({"--ranks", "3", "--skip", "own"}));
        const std::vector<Transfer> expected{{{0, 0}, 0, {{2}, {1}}, {{2}, {1}}}, {{0, 0}, 1, {{3}, {1}}, {{3}, {1}}}};
        QVERIFY(transfers_into(plan.entries[0], {{2}, {2}}, std::array{&source->checkpoint()}) == expected);
    }

    void fusedPartsAreJoinedStoredAndCutAgain()
    {
        const Ints pieces{0, 1, 4, 5, 2, 3, 6, 7};
        CheckpointBuilder files(Mesh::unnamed(2));
        for (const int rank : {0, 1}) {
            files.leaf({.path = "w", .type = TensorType{DType::Int32, {4}}, .rank = rank},
                       view_of(pieces).subspan(16 * static_cast<std::size_t>(rank), 16));
        }
        const Words words{"--merge", "w=0", "--fused", "w=0:4,4", "--ranks", "4"};
        const Recipe recipe = recipe_of(words);
        const auto joined = ranks::join(files.build(), recipe.merge, recipe.fused_rules);
        QCOMPARE(values_of<std::int32_t>(*joined, "w"), counting_);
        QCOMPARE(world({"--ranks", "2"}, run_recipe(joined, *scratch_ / "on-4", words)), "w=0,1,4,5 / w=2,3,6,7");
    }

    void aMomentFollowsItsParameter()
    {
        const Words words{"--mesh", "dp=2,tp=2", "--shard", "*=dp"};
        const auto with = [&](const std::string& rule) {
            Words all = words;
            all.insert(all.end(), {"--shard", rule});
            return all;
        };
        const auto named = tree_of({{"model/up.w", {4, 6}},
                                    {"model/down.w", {4, 6}},
                                    {"optim/state/up.w/exp_avg", {4, 6}},
                                    {"optim/state/down.w/exp_avg", {4, 6}},
                                    {"optim/state/up.w/row", {4}}});
        QCOMPARE(layouts(named->checkpoint(), with("model/up=-,tp")), "-,tp | dp | -,tp | dp | dp");
        QCOMPARE(
            layouts(named->checkpoint(), {"--mesh", "dp=2,tp=2", "--shard", "model=tp", "--shard", "*up*exp_avg=dp"}),
            "tp | tp | dp | tp | replicated");
        const auto optax =
            tree_of({{"params/a/kernel", {4, 6}}, {"params/b/kernel", {4, 6}}, {"opt_state/0/mu/b/kernel", {4, 6}}});
        QCOMPARE(layouts(optax->checkpoint(), with("params/b=tp")), "dp | tp | tp");
        const auto numbered = tree_of({{"model/a", {4, 6}},
                                       {"model/buffer", {2}},
                                       {"model/b", {4, 6}},
                                       {"optimizer/state/0/exp_avg", {4, 6}},
                                       {"optimizer/state/1/exp_avg", {4, 6}}});
        QCOMPARE(layouts(numbered->checkpoint(), with("model/b=tp")), "dp | dp | tp | dp | tp");
        const auto doubtful =
            tree_of({{"model/a", {4, 6}}, {"model/b", {4, 6}}, {"optimizer/state/0/exp_avg", {4, 6}}});
        QCOMPARE(layouts(doubtful->checkpoint(), with("model=tp")), "tp | tp | dp");
    }

    void presets()
    {
        const auto llama = tree_of({{"model.layers.0.self_attn.q_proj.weight", {8, 8}},
                                    {"model.layers.0.mlp.down_proj.weight", {8, 8}},
                                    {"model.norm.weight", {8}},
                                    {"layers.0.attention.wo.weight", {8, 8}}});
        QCOMPARE(layouts(llama->checkpoint(), {"--mesh", "dp=2,tp=2", "--preset", "llama-tp"}),
                 "tp | -,tp | replicated | -,tp");
        QCOMPARE(
            layouts(llama->checkpoint(), {"--mesh", "dp=2,tp=2", "--preset", "llama-fsdp-tp", "--shard", "*norm=-"}),
            "tp+dp | dp,tp | replicated | dp,tp");
        QCOMPARE(layouts(llama->checkpoint(), {"--mesh", "x=2", "--preset", "fsdp"}), "x | x | x | x");
        VERIFY_ERROR(layouts(llama->checkpoint(), {"--mesh", "x=2,y=2", "--preset", "fsdp"}), ErrorKind::Usage, "'dp'");
        VERIFY_ERROR(layouts(tree_of({{"conv.w", {8}}})->checkpoint(), {"--ranks", "2", "--preset", "llama-tp"}),
                     ErrorKind::Usage, "knows none");
    }
};

SHARDSCOPE_SUITE(ElasticityTest)

} // namespace
} // namespace shardscope::test

#include "elasticity_test.moc"
