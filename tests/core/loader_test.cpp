#include "core/state/loader.hpp"

#include "core/formats/memory_source.hpp"
#include "core/model/text.hpp"
#include "core/plan/checker.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/state/loader_node.hpp"
#include "core/state/loader_preview.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <atomic>
#include <random>

namespace shardscope::test {
namespace {

using Items = std::vector<std::int64_t>;
using Words = std::vector<std::string>;
using namespace std::string_literals;

/// "[0 1][2 3] / [4 5]"
std::string dealt(const LoaderState& state)
{
    const BatchSampler sampler(state);
    const EpochOrder order(state);
    Words ranks(state.ranks);
    for (std::int64_t rank = 0; rank < state.ranks; ++rank) {
        for (std::int64_t step = 0; step < sampler.batches(rank); ++step) {
            ranks[rank] += "[" + join(order.items_at(sampler.positions(rank, step)), " ") + "]";
        }
    }
    return join(ranks, " / ");
}

Dataset<Items> numbers(std::int64_t items, std::string fingerprint = "numbers")
{
    return {items, std::move(fingerprint), [](const Items& batch) { return batch; }};
}

std::string rest_of(Loader<Items>& loader)
{
    Items items;
    while (const auto batch = loader.next()) {
        items.insert(items.end(), batch->begin(), batch->end());
    }
    return join(items, " ");
}

SourcePtr saved(const LoaderState& state, std::string_view mesh)
{
    CheckpointBuilder builder(Mesh::parse(mesh));
    for (Leaf& leaf : loader_leaves("data", state)) {
        builder.leaf(std::move(leaf));
    }
    return builder.build();
}

/// Each rank's StatefulDataLoader after one batch of 2, with `extra` on top.
SourcePtr torchdata(int ranks, LoaderValues extra = {})
{
    extra.insert({{"_sampler_iter_state/samples_yielded", std::int64_t{2}},
                  {"_num_yielded", std::int64_t{1}},
                  {"dataset_state", Value{}},
                  {"_iterator_finished", false}});
    CheckpointBuilder builder(Mesh::unnamed(ranks));
    for (const auto& [key, value] : extra) {
        for (int rank = 0; rank < ranks; ++rank) {
            builder.leaf({.path = "data/" + key,
                          .kind = LeafKind::Value,
                          .rank = ranks > 1 ? std::optional(rank) : std::nullopt,
                          .value = value});
        }
    }
    return builder.build();
}

LoaderState planned(const SourcePtr& source, const Words& words)
{
    const Plan plan = make_plan(source->checkpoint(), recipe_of(words));
    require_no_problems(check_plan(plan, std::array{&source->checkpoint()}, {}).problems);
    return read_loader_state(plan.target, "data");
}

Words with_facts(Words words)
{
    words.insert(words.end(), {"--loader", "items=24", "--loader", "epoch=3", "--loader", "shuffle=false"});
    return words;
}

/// One epoch, saved and resumed on another world every few steps. Empty, or what went wrong.
std::string fault_in_chain(std::mt19937& random)
{
    const auto below = [&](unsigned bound) { return static_cast<std::int64_t>(random() % bound); };
    LoaderState state{.items = below(120), .shuffle = below(2) == 0, .seed = below(99), .epoch = below(4)};
    const EpochOrder order(state);
    Items deliveries(state.items);
    for (;;) {
        state.ranks = 1 + below(7);
        state.batch_size = 1 + below(4);
        state.layout = below(2) == 0 ? LoaderLayout::Block : LoaderLayout::Strided;
        state.drop_last = below(3) == 0;
        state.drop_uneven = below(3) == 0;
        state.pad = state.layout == LoaderLayout::Strided && below(4) == 0;
        const BatchSampler sampler(state);
        const std::int64_t steps = std::min(below(4), sampler.steps());
        state = read_loader_state(saved(sampler.after(steps), "1")->checkpoint(), "data");
        const BatchSampler resumed(state);
        for (std::int64_t rank = 0; rank < state.ranks; ++rank) {
            for (std::int64_t step = 0; step <= sampler.steps(); ++step) {
                const Items batch = sampler.positions(rank, step);
                if (step >= steps && batch != resumed.positions(rank, step - steps)) {
                    return "resuming on the same world changes the batches";
                }
                for (const std::int64_t item : order.items_at(step < steps ? batch : Items{})) {
                    ++deliveries[item];
                }
            }
        }
        if (steps < sampler.steps()) {
            continue;
        }
        for (const auto& [begin, end] : sampler.dropped()) {
            if (!state.drop_last && !state.drop_uneven) {
                return "items are dropped with no drop option";
            }
            for (std::int64_t position = begin; position < end; ++position) {
                ++deliveries[order.items_at({position}).front()];
            }
        }
        for (std::int64_t i = 0; state.pad && i < sampler.repeated(); ++i) {
            --deliveries[order.items_at({i % state.items}).front()];
        }
        return deliveries == Items(state.items, 1) ? "" : "deliveries: " + join(deliveries, " ");
    }
}

class LoaderTest : public QObject {
    Q_OBJECT

private slots:
    void dealsBlocksAsGraphBoltDoes()
    {
        const auto blocks = [](std::int64_t items, bool last, bool uneven) {
            return LoaderState{.items = items, .drop_last = last, .drop_uneven = uneven, .batch_size = 2, .ranks = 4};
        };
        QCOMPARE(dealt(blocks(11, false, false)), "[0 1][2 3] / [4 5][6] / [7 8] / [9 10]"s);
        QCOMPARE(dealt(blocks(11, true, false)), "[0 1][2 3] / [4 5] / [7 8] / [9 10]"s);
        QCOMPARE(dealt(blocks(11, false, true)), "[0 1] / [4 5] / [7 8] / [9 10]"s);
        QCOMPARE(dealt(blocks(15, false, true)), "[0 1][2 3] / [4 5][6 7] / [8 9][10 11] / [12 13][14]"s);
        QCOMPARE(dealt(blocks(15, true, true)), "[0 1] / [4 5] / [8 9] / [12 13]"s);
        QCOMPARE(dealt(blocks(5, false, true)), " /  /  / "s);
        QVERIFY(describe_progress(blocks(5, false, true)).ends_with("0 items repeated, 5 skipped"));
        QVERIFY((BatchSampler(blocks(11, true, false)).dropped() == std::vector<PositionRange>{{6, 7}}));
    }

    void dealsStridesAsPyTorchDoes()
    {
        LoaderState state{.items = 10, .layout = LoaderLayout::Strided, .pad = true, .batch_size = 3, .ranks = 4};
        QCOMPARE(dealt(state), "[0 4 8] / [1 5 9] / [2 6 0] / [3 7 1]"s);
        QCOMPARE(BatchSampler(state).repeated(), 2);
        state.pad = false;
        QCOMPARE(dealt(state), "[0 4 8] / [1 5 9] / [2 6] / [3 7]"s);
    }

    void shufflesAsRandpermDoesAndCountsOnlyWholeEpochs()
    {
        Loader loader(numbers(8), {.items = 8, .shuffle = true, .seed = 1}, 0);
        QVERIFY(loader.next() == Items{5});
        loader.restart();
        QCOMPARE(rest_of(loader), "5 4 2 6 7 3 1 0"s);
        QCOMPARE(rest_of(loader), "0 4 7 2 6 5 1 3"s);
        VERIFY_ERROR(EpochOrder({.items = max_shuffled_items + 1, .shuffle = true}), ErrorKind::Unsupported,
                     "shuffled");
    }

    void isCopiedAndSavedWithBatchesInFlight()
    {
        for (const std::size_t prefetch : {0, 2, 9}) {
            Loader loader(numbers(6), {.items = 6}, 0, prefetch);
            loader.next();
            Loader<Items> copy = loader;
            Loader resumed(numbers(6), read_loader_state(saved(loader.state(), "1")->checkpoint(), "data"), 0);
            QCOMPARE(rest_of(resumed), "1 2 3 4 5"s);
            resumed.next();
            resumed.next();
            resumed = loader;
            QCOMPARE(rest_of(resumed), "1 2 3 4 5"s);
            loader.restart();
            QCOMPARE(rest_of(loader), "0 1 2 3 4 5"s);
            QCOMPARE(rest_of(copy), "1 2 3 4 5"s);
        }
    }

    void aFailedBatchIsNotConsumed()
    {
        std::atomic<bool> is_broken = true;
        const auto load = [&](const Items& batch) {
            if (batch.front() == 1 && is_broken) {
                throw Error(ErrorKind::Io, "no disk");
            }
            return std::make_unique<Items>(batch);
        };
        Loader<std::unique_ptr<Items>> loader({3, "", load}, {.items = 3}, 0);
        loader.next();
        VERIFY_ERROR(loader.next(), ErrorKind::Io, "no disk");
        is_broken = false;
        QVERIFY(**Loader(loader).next() == Items{1});
        QVERIFY(**loader.next() == Items{1});
    }

    void ranksStayInStepToTheEndOfAnEpoch()
    {
        const LoaderState start{.items = 3, .ranks = 2};
        Loader first(numbers(3), start, 0);
        Loader last(numbers(3), start, 1);
        QVERIFY(first.next() == Items{0} && last.next() == Items{2});
        QVERIFY(first.next() == Items{1} && last.next() == Items{});
        QVERIFY(first.state() == last.state());
        Loader resumed(numbers(3), last.state(), 0);
        QCOMPARE(rest_of(resumed), ""s);
        QCOMPARE(rest_of(resumed), "0 1"s);
    }

    void refusesAnotherDataset()
    {
        const LoaderState state{.items = 24, .fingerprint = "numbers"};
        VERIFY_ERROR(Loader(numbers(40), state, 0), ErrorKind::Conflict, "24 items", "40");
        VERIFY_ERROR(Loader(numbers(24, "other"), state, 0), ErrorKind::Conflict, "'numbers'", "'other'");
        VERIFY_ERROR(Loader(numbers(24), state, 1), ErrorKind::Usage, "not 1");
        VERIFY_ERROR(planned(saved(state, "1"), {"--loader", "items=40"}), ErrorKind::Conflict, "24 items", "40");
        VERIFY_ERROR(planned(saved(state, "1"), {"--loader", "seed=4"}), ErrorKind::Conflict, "seed=0");
    }

    void anEpochDeliversEachItemExactlyOnce()
    {
        std::mt19937 random(7);
        for (int chain = 0; chain < 2000; ++chain) {
            QCOMPARE(fault_in_chain(random), ""s);
        }
    }

    void reshardsWithItsCheckpoint()
    {
        const Scratch out;
        const SourcePtr source = saved(BatchSampler({.items = 24, .batch_size = 2, .ranks = 4}).after(1), "dp=4,tp=2");
        const SourcePtr result = run_recipe(source, out / "two", {"--ranks", "2"});
        QCOMPARE(dealt(read_loader_state(result->checkpoint(), "data")),
                 "[2 3][4 5][8 9][10 11] / [14 15][16 17][20 21][22 23]"s);
        QCOMPARE(join(make_plan(source->checkpoint(), recipe_of({"--ranks", "2"})).warnings, "\n"),
                 "the loader state 'data', saved on 4 ranks: epoch 0 has 24 items, of which 8 are delivered (33%); 4 "
                 "steps remain "
                 "on 2 ranks with batches of 2; 0 items repeated, 0 skipped\nthe loader state 'data', next batches: "
                 "rank 0 [2 3] [4 5] …; rank 1 [14 15] [16 17] …"s);
        QCOMPARE(planned(source, {"--mesh", "dp=4,tp=4"}).ranks, 4);
        QCOMPARE(planned(source, {"--mesh", "dp=2,tp=4"}).ranks, 2);
        QCOMPARE(planned(source, {"--to", "torch"}).ranks, 4);
        QCOMPARE(planned(source, {"--ranks", "6", "--loader", "ranks=3"}).ranks, 3);
        QCOMPARE(planned(source, {"--loader", "batch-size=5"}).batch_size, 5);
        VERIFY_ERROR(planned(source, {"--ranks", "2", "--skip", "data/consumed"}), ErrorKind::Conflict, "'consumed'");
    }

    void previewsAHugeJobBriefly()
    {
        const LoaderState state{.items = max_loader_items, .shuffle = true, .batch_size = 512, .ranks = 4096};
        const std::string text = describe_next_batches(BatchSampler(state).after(1000));
        QVERIFY(text.starts_with("next batches, as positions in the shuffled order: rank 0 [512000 512001"));
        QVERIFY(text.ends_with("and 4,088 more ranks"));
    }

    void refusesADamagedNode()
    {
        for (const char* consumed : {"", "4", "0:x", "0:25", "4:8,0:2", "-1:3"}) {
            Checkpoint checkpoint{.leaves = loader_leaves("data", {.items = 24})};
            checkpoint.leaves.back().value = std::string(consumed);
            VERIFY_ERROR(read_loader_state(checkpoint, "data"), ErrorKind::Corrupt, "'data'", "consumed");
        }
        VERIFY_ERROR(read_loader_state({}, "data"), ErrorKind::NotFound, "'data'");
    }

    void convertsTorchdata()
    {
        const Scratch out;
        const SourcePtr source = torchdata(4);
        const SourcePtr result = run_recipe(source, out / "two", with_facts({"--ranks", "2"}));
        const LoaderState state = read_loader_state(result->checkpoint(), "data");
        QCOMPARE(state.epoch, 3);
        QCOMPARE(dealt(state), "[8 10][12 14][16 18][20 22] / [9 11][13 15][17 19][21 23]"s);
        QCOMPARE(dealt(planned(source, with_facts({"--ranks", "6"}))),
                 "[8 14][20] / [9 15][21] / [10 16][22] / [11 17][23] / [12 18] / [13 19]"s);
        QVERIFY(planned(torchdata(1), with_facts({"--ranks", "2", "--loader", "saved-ranks=4"})) == state);
        QCOMPARE(make_plan(source->checkpoint(), recipe_of({"--ranks", "4"})).count(Verdict::Load), 16U);

        CheckpointBuilder workers(Mesh::unnamed(4));
        workers.value("data/_snapshot/_snapshot_step", std::int64_t{1})
            .value("data/_snapshot/_main_snapshot/_sampler_iter_state/samples_yielded", std::int64_t{2})
            .value("data/_steps_since_snapshot", std::int64_t{1});
        QCOMPARE(dealt(planned(workers.build(), with_facts({"--ranks", "2"}))), "[16 18][20 22] / [17 19][21 23]"s);
    }

    void saysWhatTorchdataLacks()
    {
        QCOMPARE(make_plan(torchdata(4)->checkpoint(), recipe_of({"--ranks", "2"})).problems.size(), 1U);
        VERIFY_ERROR(planned(torchdata(4), {"--ranks", "2", "--per-rank", "data=copy:0"}), ErrorKind::Conflict,
                     "repeat or skip", "items=N", "epoch=N", "seed=N");
        VERIFY_ERROR(planned(torchdata(1), with_facts({"--ranks", "2"})), ErrorKind::Conflict, "saved-ranks=N");
        const auto convert = [](const char* key, std::int64_t number) {
            return planned(torchdata(4, {{key, number}}), with_facts({"--ranks", "2"}));
        };
        VERIFY_ERROR(convert("_sampler_iter_state/samples_yielded", 7), ErrorKind::Conflict, "yielded 7", "give it 6");
        VERIFY_ERROR(convert("_sampler_iter_state/sampler_iter_state/generator", 0), ErrorKind::Conflict,
                     "RandomSampler");
        VERIFY_ERROR(convert("dataset_state", 5), ErrorKind::Conflict, "state of its own");
    }

    void checksItsSettings()
    {
        VERIFY_ERROR(recipe_of({"--loader", "batch=2"}), ErrorKind::Usage, "'batch'", "batch-size");
        VERIFY_ERROR(recipe_of({"--loader", "ranks=0"}), ErrorKind::Usage, "ranks", "from 1");
        VERIFY_ERROR(recipe_of({"--loader", "ranks"}), ErrorKind::Usage, "NAME=VALUE");
        VERIFY_ERROR(planned(CheckpointBuilder().value("step", true).build(), {"--loader", "ranks=2"}),
                     ErrorKind::Usage, "no loader state");
        QCOMPARE(options_of(recipe_of({"--loader", "ranks = 2"})).at(0).value, "ranks=2"s);
    }
};

SHARDSCOPE_SUITE(LoaderTest)

} // namespace
} // namespace shardscope::test

#include "loader_test.moc"
