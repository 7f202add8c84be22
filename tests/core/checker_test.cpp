#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/model/slabs.hpp"
#include "core/plan/check/cover.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/planner.hpp"
#include "core/run/plan_file.hpp"
#include "tests/core/property.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <set>

namespace shardscope::test {
namespace {

/// The result of a plan by brute force: for each element of each target leaf, the source elements that are written
/// to it, once for each distinct shard that holds it.
using Effect = std::map<std::pair<std::string, Shape>, std::multiset<std::pair<LeafRef, Shape>>>;

Effect effect_of(const Plan& plan)
{
    Effect effect;
    for (const PlanEntry& entry : plan.entries) {
        const Leaf& leaf = plan.target.leaves[*entry.target];
        std::set<Box> stored;
        for (const Shard& shard : shards_of(leaf, plan.target.mesh)) {
            stored.insert(shard.box);
        }
        for (const Piece& piece : entry.pieces) {
            for (SlabWalker elements(piece.to, 1); const auto element = elements.next();) {
                Shape from = element->offset;
                for (std::size_t d = 0; d < from.size(); ++d) {
                    from[d] += piece.from.offset[d] - piece.to.offset[d];
                }
                const auto holders =
                    std::ranges::count_if(stored, [&](const Box& box) { return overlaps(box, *element); });
                for (auto left = element->lies_within(leaf.type->shape) ? holders : 1; left > 0; --left) {
                    effect[{leaf.path, element->offset}].emplace(piece.origin, from);
                }
            }
        }
    }
    return effect;
}

template <typename T>
T& any_of(std::vector<T>& items)
{
    return items[draw(0, static_cast<int>(items.size()) - 1)];
}

void shift(Box& box)
{
    any_of(box.offset) += draw(0, 1) == 0 ? -1 : 1;
}

/// Drops, duplicates, shifts or swaps the transfers of a plan.
void mutate_pieces(Plan& plan)
{
    std::vector<Piece>& pieces = any_of(plan.entries).pieces;
    Piece& piece = any_of(pieces);
    Piece& other = any_of(any_of(plan.entries).pieces);
    switch (draw(0, 7)) {
    case 0: pieces.erase(pieces.begin() + (&piece - pieces.data())); break;
    case 1: pieces.push_back(piece); break;
    case 2: shift(piece.from); break;
    case 3: shift(piece.to); break;
    case 4: piece.from.offset[0] = ++piece.to.offset[0]; break;
    case 5: std::swap(piece.from.offset, other.from.offset); break;
    case 6: std::swap(piece.origin, other.origin); break;
    default: std::swap(piece, any_of(pieces)); break;
    }
}

void mutate_shards(Plan& plan)
{
    Leaf& leaf = any_of(plan.target.leaves);
    Layout listed{.listed = shards_of(leaf, plan.target.mesh)};
    Shard& shard = any_of(listed.listed);
    switch (draw(0, 2)) {
    case 0: shard.box.shape[0] = 0; break;
    case 1: shift(shard.box); break;
    default: shift(listed.listed.emplace_back(Shard(shard)).box); break;
    }
    leaf.layout = std::make_shared<Layout>(listed);
}

/// For each rank, the boxes that it holds and that are not empty, in local order.
std::vector<Shard> holdings_in(const Plan& plan, const Leaf& leaf)
{
    std::vector<Shard> shards = shards_of(leaf, plan.target.mesh);
    std::erase_if(shards, [](const Shard& shard) { return shard.box.empty(); });
    return shards;
}

/// One change to a rule for a tensor of two dimensions, the first of them 12 long. Most leave it valid.
Layout mutated_rule(Layout layout, const Mesh& mesh)
{
    layout.dimensions.resize(2);
    auto& [rows, row_parts] = layout.dimensions[0];
    auto& columns = layout.dimensions[1].axes;
    switch (draw(0, 7)) {
    case 0: std::swap(rows, columns); break;
    case 1: any_of(layout.dimensions).axes.clear(); break;
    case 2: any_of(layout.dimensions).axes = {mesh.axes()[draw(0, 1)].name}; break;
    case 3: std::ranges::reverse(rows); break;
    case 4: row_parts.clear(); break;
    case 5: row_parts = {2, 4, 6}; break;
    case 6: layout.ranks = layout.ranks.empty() ? std::vector{draw(0, 5)} : std::vector<int>{}; break;
    default: layout.cut = layout.cut == CutRule::Balanced ? CutRule::Ceiling : CutRule::Balanced; break;
    }
    return layout;
}

class CheckerTest : public QObject {
    Q_OBJECT

    const std::vector<std::byte> data_ = noise(42);
    const TensorType type_{DType::UInt8, {7, 6}};
    const SourcePtr source_ = CheckpointBuilder(Mesh::parse("3"))
                                  .tensor("a", type_, data_, layout_over({{"ranks"}}))
                                  .tensor("b", type_, data_, layout_over({{}, {"ranks"}}))
                                  .build();

    [[nodiscard]] Plan plan_for(const std::vector<std::string>& words) const
    {
        return make_plan(source_->checkpoint(), recipe_of(words));
    }

    [[nodiscard]] CheckReport check(const Plan& plan, const CheckLimits& limits = {}) const
    {
        return check_plan(plan, std::array{&source_->checkpoint()}, limits);
    }

    [[nodiscard]] std::string first_problem(const Plan& plan) const
    {
        const auto problems = check(plan).problems;
        return problems.empty() ? "none" : problems.front().message;
    }

private slots:
    void everyMutantThatChangesTheResultIsCaught()
    {
        int harmful = 0;
        int harmless = 0;
        const auto property = [&] {
            const Mesh mesh = draw_mesh();
            Plan plan =
                plan_for({"--mesh", mesh.to_string(), "--shard", "*=" + mesh.axes().back().name, "--shard", "b=-,a"});
            // One piece for each transfer, which is as valid as one for the whole.
            for (PlanEntry& entry : plan.entries) {
                const Leaf& saved = source_->checkpoint().leaves[entry.origin->leaf];
                entry.pieces.clear();
                for (const Shard& from : shards_of(saved, source_->checkpoint().mesh)) {
                    for (const Shard& to :
                         distinct_shards(*plan.target.leaves[*entry.target].layout, mesh, type_.shape)) {
                        if (const auto box = intersect(from.box, to.box)) {
                            entry.pieces.push_back({*entry.origin, *box, *box});
                        }
                    }
                }
            }
            require(check(plan).passed(), "the plan itself passes");
            const Effect right = effect_of(plan);
            const bool of_pieces = draw(0, 3) > 0;
            (of_pieces ? mutate_pieces : mutate_shards)(plan);
            const bool changed = effect_of(plan) != right;
            ++(changed ? harmful : harmless);
            require(changed ? !check(plan).passed() : check(plan).passed() || !of_pieces,
                    "it is refused just if it does harm");
        };
        QCOMPARE(counterexample(600, property), "");
        QVERIFY(harmful > 300 && harmless > 30);
    }

    void everyValidLayoutButTheOneAskedForIsCaught()
    {
        const TensorType type{DType::UInt8, {12, 5}};
        const std::vector<std::byte> data = noise(60);
        const auto model = [&](const LayoutPtr& layout) {
            return CheckpointBuilder(Mesh::parse("dp=2,tp=3"))
                .tensor("model/w", type, data, layout)
                .tensor("optim/model/w/exp_avg", type, data, layout)
                .tensor("norm", type, data)
                .build();
        };
        const auto source = model(layout_over({{"dp"}, {"tp"}}));
        const auto wanted = model(layout_over({{"tp", "dp"}}, CutRule::Balanced));
        const std::vector<std::vector<std::string>> recipes{
            {},
            {"--mesh", "dp=3,tp=2"},
            {"--cut", "balanced"},
            {"--like", "wanted"},
            {"--mesh", "dp=2,tp=3", "--shard", "model/w=dp+tp"},
            {"--mesh", "dp=2,tp=3", "--shard", "model/w=tp", "--fused", "model/w=0:6,3,3"},
            {"--mesh", "dp=2,tp=3", "--shard", "*=-,tp", "--place", "model/w=dp:1"},
            {"--mesh", "dp=2,tp=3", "--preset", "fsdp", "--skip", "optim"},
        };
        // By recipe and leaf: the mutants that cover the tensor once, so that only the recipe shows them wrong.
        std::map<std::pair<int, int>, int> caught;
        const auto property = [&] {
            const int which = draw(0, static_cast<int>(recipes.size()) - 1);
            const Recipe recipe = recipe_of(recipes[which]);
            std::vector sources{&source->checkpoint(), &wanted->checkpoint()};
            sources.resize(recipe.like.empty() ? 1 : 2);
            Plan plan = make_plan(sources, recipe);
            require(check_plan(plan, sources).passed(), "the plan itself passes");
            const int position = draw(0, 2);
            Leaf& leaf = plan.target.leaves[position];
            const auto right = holdings_in(plan, leaf);
            leaf.layout = std::make_shared<Layout>(mutated_rule(*leaf.layout, plan.target.mesh));
            if (!layout_fault(*leaf.layout, plan.target.mesh, type.shape) && holdings_in(plan, leaf) != right) {
                const auto problems = check_plan(plan, sources).problems;
                require(problems.size() == 1 && problems[0].kind == Problem::Kind::Mismatch &&
                            problems[0].path == leaf.path,
                        "a rank that holds other elements is one mismatch, of that leaf");
                ++caught[{which, position}];
            }
        };
        QCOMPARE(counterexample(800, property), "");
        QCOMPARE(caught.size(), recipes.size() * 3);
    }

    void aWrongLayoutIsNamedWithTheRuleThatItBreaks()
    {
        Plan plan = plan_for({"--mesh", "dp=2,tp=2", "--shard", "*=tp", "--fused", "a=0:3,4", "--place", "b=0,1"});
        const auto with = [&](std::size_t leaf, const Layout& layout) {
            Plan mutant = plan;
            mutant.target.leaves[leaf].layout = std::make_shared<Layout>(layout);
            return first_problem(mutant);
        };
        QCOMPARE(with(0, {{{{"tp"}, {3, 4}}}}), "none");
        QCOMPARE(with(0, {{{{"tp"}}}}),
                 "'a' should have the layout 'tp fused 3|4' (by the rule for '*'), but the plan gives it 'tp'");
        QVERIFY(with(0, {{{{"tp"}, {4, 3}}}}).ends_with("gives it 'tp fused 4|3'"));
        QVERIFY(with(0, {{{{}, {3, 4}}, {{"tp"}}}}).ends_with("gives it '-,tp fused 3|4'"));
        QVERIFY(with(0, {}).ends_with("gives it 'replicated'"));
        QVERIFY(with(1, {.dimensions = {{{"tp"}}}, .ranks = {2, 3}}).ends_with("other shards, ranks or fused parts"));
        plan.target.mesh = Mesh::parse("tp=2,dp=2");
        QVERIFY(first_problem(plan).ends_with("its recipe asks for hdf5 on dp 2 × tp 2"));
    }

    void aLayoutConflictCannotBeEditedAway()
    {
        Plan plan = plan_for({"--ranks", "2", "--cut", "exact"});
        plan.problems.clear();
        plan.entries[0].verdict = Verdict::Load;
        plan.entries[0].pieces = plan_for({}).entries[0].pieces;
        VERIFY_ERROR(require_no_problems(check(plan).problems), ErrorKind::Conflict, "'a'", "does not fit the mesh");
    }

    void damageKeepsItsCauseAndFile()
    {
        Checkpoint cut_short = source_->checkpoint();
        mark_damaged(cut_short.leaves[1], say(Cause::Truncated, "{} ends early", file_name("step/rank-1.h5")));
        Message::Facts facts;
        try {
            require_no_problems(make_plan(cut_short, {}).problems);
        } catch (const Error& error) {
            facts = error.message().facts();
        }
        QCOMPARE(facts.cause, Cause::Truncated);
        QCOMPARE(facts.file, "step/rank-1.h5");
        QVERIFY(facts.leaf == "b");
    }

    void miscountsAgreeWithCountingEachElement()
    {
        const auto property = [] {
            const Shape shape = draw_shape(5);
            std::vector<Box> boxes(draw(0, 5));
            std::ranges::generate(boxes, [&] { return draw_box(shape); });
            const auto found = check::miscounts(shape, boxes, 1000);
            for (SlabWalker elements(Box::whole(shape), 1); const auto element = elements.next();) {
                const auto times =
                    std::ranges::count_if(boxes, [&](const Box& box) { return overlaps(box, *element); });
                auto naming = found;
                std::erase_if(naming,
                              [&](const check::Miscount& miscount) { return !overlaps(miscount.box, *element); });
                require(times == 1 ? naming.empty() : naming.size() == 1 && naming.front().times == times,
                        "named once, with its count");
            }
        };
        QCOMPARE(counterexample(400, property), "");
    }

    void faultsAreNamedByTensorRankAndBox()
    {
        Plan plan = plan_for({"--ranks", "4"});
        const Box top{{0, 0}, {4, 6}};
        const Box bottom{{6, 0}, {1, 6}};
        plan.entries[0].pieces = {{{0, 0}, top, top}, {{0, 0}, bottom, bottom}};
        QCOMPARE(first_problem(plan), "'a': [4:6, 0:6] on rank 2 is never written");
        plan.entries[0].pieces.push_back(plan_for({}).entries[0].pieces[0]);
        QCOMPARE(first_problem(plan), "'a': [0:4, 0:6] on ranks 0, 1 is written more than once");
        VERIFY_ERROR(run_job(plan, {source_}, Scratch() / "out"), ErrorKind::Conflict, "more than once");
    }

    void aHoleAmongTheSavedShardsIsFound()
    {
        Checkpoint holed = source_->checkpoint();
        holed.leaves[0].layout = std::make_shared<Layout>(Layout{.listed = {{1, {{3, 0}, {4, 6}}}}});
        const CheckReport report =
            check_plan(make_plan(holed, recipe_of({"--ranks", "2"})), std::array<const Checkpoint*, 1>{&holed});
        QCOMPARE(report.problems.at(0).message, "'a': [0:3, 0:6] lies in no saved shard");
    }

    void nothingElseInAPlanIsTrusted()
    {
        const std::vector<std::function<void(Plan&)>> edits{
            [](Plan& plan) { plan.target.leaves[0].type->dtype = DType::Int8; },
            [](Plan& plan) { plan.target.leaves[0].type->shape = {8, 6}; },
            [](Plan& plan) { plan.target.leaves[0].kind = LeafKind::Placeholder; },
            [](Plan& plan) { plan.target.leaves[0].layout = layout_over({{"nowhere"}}); },
            [](Plan& plan) { std::swap(plan.target.leaves[0].path, plan.target.leaves[1].path); },
            [](Plan& plan) { std::swap(plan.entries[0].target, plan.entries[1].target); },
            [](Plan& plan) { plan.target.mesh = Mesh::parse("5"); },
            [](Plan& plan) { plan.entries.pop_back(); },
            [](Plan& plan) { plan.entries[0].verdict = Verdict::Placeholder; },
            [](Plan& plan) { plan.entries[0].verdict = Verdict::Conflict; },
            [](Plan& plan) { plan.entries[0].pieces[0].origin.leaf = 99; },
            [](Plan& plan) { plan.entries[0].pieces[0].to = plan.entries[0].pieces[0].from = {{0}, {1}}; },
            [](Plan& plan) { plan.sources[0].fingerprint = "another"; },
        };
        for (std::size_t i = 0; i < edits.size(); ++i) {
            Plan plan = plan_for({"--ranks", "4"});
            edits[i](plan);
            QVERIFY2(!check(plan).passed(), std::to_string(i).c_str());
        }
    }

    void loadAndCapacity()
    {
        const Plan plan = plan_for({"--ranks", "4"});
        QCOMPARE(check(plan).rank_bytes, (std::vector<std::uint64_t>{12 + 14, 12 + 14, 12 + 14, 6}));
        QCOMPARE(check(plan).imbalance(), 26.0 / 21);
        QVERIFY(check(plan, {26, 84}).passed());
        VERIFY_ERROR(require_no_problems(check(plan, {25, 84}).problems), ErrorKind::Conflict, "3 ranks", "25 B",
                     "rank 0");
        VERIFY_ERROR(require_no_problems(check(plan, {26, 83}).problems), ErrorKind::Conflict, "84 B", "83 B");
    }

    void aSavedPlanRunsUntilItsSourceChanges()
    {
        const Scratch scratch;
        const auto saved = run_recipe(source_, scratch / "step");
        save_plan(make_plan(saved->checkpoint(), recipe_of({"--ranks", "2", "--fused", "a=0:3,4", "--skip", "b"})),
                  scratch / "out", scratch / "plan.json");
        const auto [plan, destination] = load_plan(scratch / "plan.json");
        run_job(plan, open_sources(plan), destination, {.verify = true});
        QVERIFY(run_recipe(open_checkpoint(scratch / "out"), scratch / "again")->read("a") == data_);

        run_recipe(source_, scratch / "step", {}, {.overwrite = true});
        VERIFY_ERROR(run_job(plan, open_sources(plan), scratch / "other"), ErrorKind::Conflict, "step", "has changed");
        VERIFY_ERROR(save_plan(plan, destination, scratch / "step/manifest.json"), ErrorKind::Usage, "not a plan");
        VERIFY_ERROR(load_plan(scratch / "step/manifest.json"), ErrorKind::Corrupt, "not a plan");
    }

    void verifyingFindsAResultThatDiffers()
    {
        // Bytes that change once they have been copied stand for a disk that stored something else.
        std::vector<std::byte> data = data_;
        const auto source = CheckpointBuilder().tensor("w", type_, data).build();
        const auto change = [&](const Progress& progress) {
            data[15] = progress.phase == Phase::Syncing ? ~data_[15] : data[15];
        };
        const Scratch scratch;
        VERIFY_ERROR(
            run_recipe(source, scratch / "out", {"--ranks", "2"}, {.work = {.on_progress = change}, .verify = true}),
            ErrorKind::Corrupt, "'w'", "[2, 3]", "nothing was published");
        QVERIFY(names_in(scratch.path()).empty());
    }
};

SHARDSCOPE_SUITE(CheckerTest)

} // namespace
} // namespace shardscope::test

#include "checker_test.moc"
