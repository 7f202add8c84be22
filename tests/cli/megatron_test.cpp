#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/model/step_contents.hpp"
#include "core/view/tree/outline_rows.hpp"
#include "tests/cli/harness.hpp"
#include "tests/support/tensors.hpp"

#include <algorithm>
#include <deque>
#include <numeric>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

using Floats = std::vector<float>;

/// A small tree that is saved with the project's own writers.
class MegatronTree {
public:
    MegatronTree& tensor(const std::string& path, const Shape& shape, Floats numbers)
    {
        builder_.tensor(path, {DType::Float32, shape}, view_of(data_.emplace_back(std::move(numbers))));
        return *this;
    }

    MegatronTree& value(const std::string& path, Value content)
    {
        builder_.value(path, std::move(content));
        return *this;
    }

    MegatronTree& item(const std::string& key)
    {
        builder_.node(key, {.container = ContainerKind::List});
        return value(key + "/0", {});
    }

    MegatronTree& sizes(std::int64_t tp, std::int64_t pp, std::int64_t ep = 1)
    {
        return value("args/tensor_model_parallel_size", tp)
            .value("args/pipeline_model_parallel_size", pp)
            .value("args/expert_model_parallel_size", ep)
            .value("checkpoint_version", 3.0);
    }

    void save(const fs::path& path, const std::string& format = "torch") const
    {
        fs::create_directories(path.parent_path());
        run_recipe(builder_.build(), path, {"--to", format});
    }

private:
    CheckpointBuilder builder_;
    std::deque<Floats> data_;
};

/// Two tensor ranks and two stages, each with two chunks of one layer. In layer L, the weights start at 100 L.
void write_rank_folders(const fs::path& step)
{
    for (const int stage : {0, 1}) {
        for (const int rank : {0, 1}) {
            MegatronTree tree;
            tree.sizes(2, 2).value("args/num_layers", std::int64_t{4}).value("args/use_distributed_optimizer", true);
            tree.value("args/rank", std::int64_t{2 * stage + rank}).value("iteration", std::int64_t{10});
            for (const int chunk : {0, 1}) {
                const std::string layer = "model" + std::to_string(chunk) + "/decoder.layers.0.";
                const auto base = static_cast<float>(100 * (2 * chunk + stage));
                const float own = base + static_cast<float>(rank);
                tree.tensor(layer + "mlp.linear_fc1.weight", {2, 1}, {own, own + 2});
                tree.tensor(layer + "mlp.linear_fc2.weight", {2, 1}, {own, own + 2});
                tree.value(layer + "mlp.linear_fc2._extra_state", {});
                tree.tensor(layer + "input_layernorm.weight", {1}, {base});
                tree.tensor(layer + "mixer.A_log", {1}, {own});
            }
            const fs::path folder = step / ("mp_rank_0" + std::to_string(rank) + "_00" + std::to_string(stage));
            tree.value("optimizer/lr", 0.1).save(folder / "model_optim_rng.pt");
            MegatronTree().tensor("param", {2}, {1, 2}).save(folder / "distrib_optim.pt");
        }
    }
}

void write_lone_rank(const fs::path& step)
{
    MegatronTree()
        .sizes(1, 1)
        .tensor("model/output_layer.weight", {1, 2}, {1, 2})
        .save(step / "mp_rank_00/model_optim_rng.pt");
}

constexpr const char* bucket_key = "optimizer.distributed.dp_group_idx_0.gbuf_idx_0.dtype_x.bucket_idx_0.param";

void write_torch_dist(const fs::path& step)
{
    MegatronTree state;
    state.tensor("decoder.layers.w", {2, 2}, {1, 2, 3, 4}).tensor(bucket_key, {4}, {1, 2, 3, 4});
    state.item("decoder.layers.w._extra_state%2Fshard_0_2").item("decoder.layers.w._extra_state%2Fshard_1_2");
    state.item("optimizer.distributed.dp_group_idx_0.optimizer%2Fshard_0_1").save(step, "dcp");
    MegatronTree common;
    for (std::int64_t i = 0; i < 97; ++i) {
        common.value("args/setting_" + std::to_string(i), i);
    }
    common.sizes(2, 2).save(step / "common.pt");
    write_file(step / "metadata.json", R"({"sharded_backend": "torch_dist", "sharded_backend_version": 1})");
}

SourcePtr open_megatron_step(const fs::path& step)
{
    return open_checkpoint(step, {.step = true});
}

class MegatronTest : public QObject {
    Q_OBJECT

private slots:
    void joinsTensorRanksStagesAndChunks()
    {
        const Scratch scratch;
        write_rank_folders(scratch / "iter_0000010");
        const SourcePtr model = open_checkpoint(scratch.path());
        const Checkpoint& tree = model->checkpoint();
        QCOMPARE(tree.format, std::string("megatron"));
        for (int layer = 0; layer < 4; ++layer) {
            const std::string path = "model/decoder.layers." + std::to_string(layer);
            const auto base = static_cast<float>(100 * layer);
            const Floats counting{base, base + 1, base + 2, base + 3};
            QCOMPARE(values_of<float>(*model, path + ".mlp.linear_fc1.weight"), counting);
            QCOMPARE(values_of<float>(*model, path + ".mlp.linear_fc2.weight"), counting);
            QCOMPARE(values_of<float>(*model, path + ".input_layernorm.weight"), Floats{base});
            QCOMPARE(std::ranges::count(tree.leaves, path + ".mixer.A_log", &Leaf::path), 2);
        }
        QCOMPARE(std::ranges::count(tree.leaves, "optimizer/lr", &Leaf::path), 4);
        QCOMPARE(std::ranges::count(tree.leaves, "distrib_optim/param", &Leaf::path), 4);
        QVERIFY(tree.leaves[tree.find("args/rank")].value == Value(std::int64_t{0}));

        QCOMPARE(open_checkpoint(scratch / "iter_0000010/mp_rank_01_001/model_optim_rng.pt")->checkpoint().format,
                 std::string("torch"));
        fs::remove_all(scratch / "iter_0000010/mp_rank_01_001");
        VERIFY_ERROR(open_checkpoint(scratch / "iter_0000010"), ErrorKind::Corrupt, "mp_rank_01_001", "missing");
    }

    void numbersExpertsAndComparesCopies()
    {
        const Scratch scratch;
        const std::string mlp = "model/decoder.layers.0.mlp.";
        for (const int rank : {0, 1}) {
            for (const int expert : {0, 1}) {
                const auto own = static_cast<float>(10 * expert + rank);
                MegatronTree tree;
                tree.sizes(2, 1, 2).value("args/num_experts", std::int64_t{2});
                tree.tensor(mlp + "experts.local_experts.0.linear_fc1.weight", {1, 1}, {own});
                tree.tensor(mlp + "experts.local_experts.0.linear_fc2.weight", {1, 1}, {own});
                tree.tensor(mlp + "experts.linear_fc2.weight0", {1, 1}, {own});
                tree.tensor(mlp + "router.weight", {1}, {own});
                tree.tensor("model/output_layer.weight", {1, 1}, {static_cast<float>(rank)});
                tree.save(scratch / ("mp_rank_0" + std::to_string(rank) + "_00" + std::to_string(expert)) /
                          "model_optim_rng.pt");
            }
        }
        const SourcePtr model = open_checkpoint(scratch.path());
        QCOMPARE(model->checkpoint().mesh.to_string(), std::string("ep=2,tp=2"));
        QCOMPARE(values_of<float>(*model, mlp + "experts.local_experts.1.linear_fc1.weight"), (Floats{10, 11}));
        QCOMPARE(values_of<float>(*model, mlp + "experts.linear_fc2.weight1"), (Floats{10, 11}));
        QCOMPARE(values_of<float>(*model, "model/output_layer.weight"), (Floats{0, 1}));
        VERIFY_ERROR(model->read(mlp + "router.weight"), ErrorKind::Corrupt, "differ");
    }

    void leavesRanksToMergeRules()
    {
        const Scratch scratch;
        for (const std::string name : {"mp_rank_00", "mp_rank_01"}) {
            MegatronTree()
                .sizes(2, 1)
                .tensor("model/output_layer.weight", {1, 1}, {1})
                .save(scratch / name / "model_optim_rng.pt");
        }
        const SourcePtr merged = open_checkpoint(scratch.path(), {.merge = {parse_merge_rule("model=1")}});
        const Checkpoint& tree = merged->checkpoint();
        QCOMPARE(tree.format, std::string(ranks_format));
        QCOMPARE(tree.leaves[tree.find("model/output_layer.weight")].type->shape, (Shape{1, 2}));
        write_lone_rank(scratch / "lone");
        QCOMPARE(open_checkpoint(scratch / "lone")->checkpoint().format, std::string("torch"));
    }

    void showsAndRewritesFlattenedStates()
    {
        const Scratch scratch;
        const fs::path saved = project_file("tests/fixtures/megatron/flattened/iter_0000010");
        const fs::path written = scratch / "iter_0000010";
        output_of({"reshard", saved, written, "--ranks", "3", "--to", "same", "--verify"});
        const std::string moment = "optimizer.state.exp_avg.decoder.layers.w";
        Floats counting(24);
        std::iota(counting.begin(), counting.end(), 0.0F);
        for (const fs::path& path : {saved, saved / ".metadata", written}) {
            const SourcePtr step = open_megatron_step(path);
            QCOMPARE(step->checkpoint().leaves[step->checkpoint().find("state/" + moment)].type->shape,
                     (Shape{1, 4, 6}));
            QCOMPARE(values_of<float>(*step, "state/" + moment), counting);
            const SourcePtr plain = open_checkpoint(path);
            const Leaf& stored = plain->checkpoint().leaves[plain->checkpoint().find(moment)];
            QCOMPARE(stored.type->shape, (Shape{1, 1, 2, 12}));
            QVERIFY(stored.hints.empty());
            QCOMPARE(plain->read(moment), open_checkpoint(saved)->read(moment));
        }
        QVERIFY(contains(read_file(written / ".metadata"), "decoder.layers.w._extra_state/shard_0_1"));
    }

    void refusesLayoutsThatBucketsCannotTake()
    {
        const Scratch scratch;
        const fs::path step = scratch / "iter_0000010";
        write_torch_dist(step);
        write_file(step / "integrity.json", "{}");
        const auto reshard = [&](const std::string& name, Words words) {
            words.insert(words.begin(), {"reshard", step, scratch / name / "iter_0000010", "--to", "same", "--verify"});
            return run(words);
        };
        for (const Words& change : {Words{"--ranks", "6"}, Words{"--mesh", "tp=4"}, Words{"--mesh", "ep=2,pp=2,tp=2"},
                                    Words{"--ranks", "4", "--resize", "state/decoder.layers.w$=3,-"}}) {
            const Outcome refused = reshard("refused", change);
            QVERIFY(refused.status != 0);
            VERIFY_CONTAINS(refused.err, "dp_reshardable");
            VERIFY_CONTAINS(refused.err, "--skip state/optimizer.distributed");
        }
        QCOMPARE(reshard("more", {"--ranks", "8"}).status, 0);
        QCOMPARE(reshard("named", {"--mesh", "dp=3,pp=2,tp=2"}).status, 0);
        QVERIFY(!fs::exists(scratch / "named/iter_0000010/integrity.json"));
        QCOMPARE(reshard("weights", {"--mesh", "dp=2,tp=3", "--skip", "state/optimizer.distributed"}).status, 0);
        const std::string index = read_file(scratch / "weights/iter_0000010/.metadata");
        QVERIFY(contains(index, "decoder.layers.w._extra_state/shard_1_2") && !contains(index, "optimizer"));
    }

    void warnsOfTheTrackerThatOutranksOurs()
    {
        const Scratch scratch;
        write_torch_dist(scratch / "iter_0000010");
        write_file(scratch / "latest_train_state.pt", "x");
        const Outcome outcome = run({"restore", scratch / "iter_0000010", scratch / "iter_0000020", "--to", "same"});
        VERIFY_CONTAINS(outcome.out + outcome.err, "latest_train_state.pt");
    }

    void refusesZarrByName()
    {
        const Scratch scratch;
        MegatronTree().sizes(1, 1).save(scratch / "common.pt");
        write_file(scratch / "metadata.json", R"({"sharded_backend": "zarr", "sharded_backend_version": 1})");
        VERIFY_ERROR(open_checkpoint(scratch.path()), ErrorKind::Unsupported, "Megatron's zarr backend");
    }

    void keepsBookkeepingToOneRow()
    {
        const Scratch scratch;
        write_torch_dist(scratch / "step");
        const std::string step = scratch / "step";
        const std::string tree = output_of({"ls", step, "--step"});
        VERIFY_CONTAINS(tree, "100 leaves");
        QVERIFY(!contains(tree, "setting_5") && !contains(tree, "shard_1_2"));
        VERIFY_CONTAINS(output_of({"ls", step, "--step", "--flat"}), "setting_5");
        VERIFY_CONTAINS(output_of({"ls", step, "common/args", "state", "--step"}), "setting_5");
        VERIFY_CONTAINS(output_of({"ls", step, "*_extra_state"}), "shard_1_2");

        // The GUIs open the weights beside `args`, although siblings otherwise open together or not at all.
        MegatronTree file;
        for (std::int64_t i = 0; i < 100; ++i) {
            file.value("args/setting_" + std::to_string(i), i);
        }
        file.tensor("model/a", {1}, {1}).tensor("model/b", {1}, {1}).save(scratch / "file.pt");
        const SourcePtr source = open_checkpoint(scratch / "file.pt");
        const Outline outline(source->checkpoint());
        QCOMPARE(OutlineRows(outline).folders_open_at_first(outline), std::vector{*outline.find("model")});
    }

    void latestPassesOverEveryBrokenFile()
    {
        for (const auto write : {write_torch_dist, write_rank_folders, write_lone_rank}) {
            const Scratch scratch;
            const fs::path newest = scratch / "iter_0000020";
            for (const fs::path& step : {scratch / "iter_0000010", newest}) {
                write(step);
                MegatronTree().tensor("step", {1}, {1}).save(step / "train_state.pt");
                write_file(step / "run_config.yaml", "checkpoint:\n  save_optim: true\n");
            }
            write_file(scratch / "latest_checkpointed_iteration.txt", "20");
            VERIFY_CONTAINS(output_of({"latest", scratch.path()}), "iter_0000020");
            std::vector<fs::path> files(fs::recursive_directory_iterator(newest), {});
            std::erase_if(files, [](const fs::path& path) { return fs::is_directory(path); });
            for (const fs::path& file : files) {
                const std::string bytes = read_file(file);
                const auto picks_older = [&] { return contains(run({"latest", scratch.path()}).out, "iter_0000010"); };
                fs::remove(file);
                // Without its run_config.yaml, Megatron goes by `args`.
                QVERIFY2(picks_older() == (file.filename() != "run_config.yaml"), file.c_str());
                for (const std::size_t size : {std::size_t{0}, bytes.size() / 2}) {
                    write_file(file, bytes.substr(0, size));
                    QVERIFY2(picks_older(), file.c_str());
                }
                write_file(file, bytes);
            }
        }
    }
};

SHARDSCOPE_SUITE(MegatronTest)

} // namespace
} // namespace shardscope::test

#include "megatron_test.moc"
