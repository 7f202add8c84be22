#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/model/slabs.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/spelling/recipe_json.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "tests/core/property.hpp"
#include "tests/support/file_hook.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"
#include <sys/resource.h>

namespace shardscope::test {
namespace {

std::vector<std::string> draw_layout_words(const Shape& shape)
{
    const Mesh mesh = draw_mesh();
    std::vector<std::string> entries(std::max<std::size_t>(shape.size(), 1));
    for (const MeshAxis& axis : mesh.axes()) {
        if (const auto d = static_cast<std::size_t>(draw(0, static_cast<int>(entries.size()))); d < entries.size()) {
            entries[d] = entries[d].empty() ? axis.name
                         : draw(0, 1) == 0  ? entries[d] + "+" + axis.name
                                            : axis.name + "+" + entries[d];
        }
    }
    std::ranges::replace(entries, "", "-");
    return {"--mesh",  mesh.to_string(),
            "--shard", "w=" + join(entries, ","),
            "--cut",   draw(0, 1) == 0 ? "ceiling" : "balanced"};
}

std::string planned_layouts(const Checkpoint& source, const std::vector<std::string>& words)
{
    const Plan plan = make_plan(source, recipe_of(words));
    std::vector<std::string> described;
    described.reserve(plan.entries.size());
    for (const PlanEntry& entry : plan.entries) {
        described.push_back(entry.verdict == Verdict::Conflict ? "conflict"
                                                               : describe_layout(plan.target.leaves[*entry.target]));
    }
    return join(described, " | ");
}

class ReshardTest : public QObject {
    Q_OBJECT

    const std::vector<std::byte> data_ = noise(240);
    const TensorType matrix_{DType::Float32, {10, 6}};

private slots:
    void everyElementArrivesOnceAndComesBack()
    {
        const auto property = [] {
            const Scratch scratch;
            const TensorType type{all_dtypes()[draw(0, static_cast<int>(all_dtypes().size()) - 1)], draw_shape(11)};
            const auto data = noise(type.size_bytes());
            const auto here = draw_layout_words(type.shape);
            const auto first = run_recipe(CheckpointBuilder().tensor("w", type, data).build(), scratch / "first", here);
            const auto there = run_recipe(first, scratch / "there", draw_layout_words(type.shape));
            const auto back = run_recipe(there, scratch / "back", here);

            const Checkpoint& moved = there->checkpoint();
            std::vector<int> arrivals(element_count(type.shape));
            for (const Shard& shard : distinct_shards(*moved.leaves[0].layout, moved.mesh, type.shape)) {
                require(there->read("w", shard.box) == slice_of(data, type, shard.box),
                        "each shard holds its own elements");
                for (SlabWalker elements(shard.box, 1); const auto element = elements.next();) {
                    ++arrivals[Box::whole(type.shape).position_of(element->offset)];
                }
            }
            require(std::ranges::count(arrivals, 1) == std::ssize(arrivals), "each element arrives once");
            require(back->read("w") == data, "the same bytes come back");
            require(*back->checkpoint().leaves[0].layout == *first->checkpoint().leaves[0].layout,
                    "in the same layout");
        };
        QCOMPARE(counterexample(80, property), "");
    }

    void tensorsLargerThanTheBudgetAreReadOnce()
    {
        const Scratch scratch;
        const TensorType type{DType::Float32, {3, 1501, 1021}};
        const auto data = noise(type.size_bytes());
        const JobOptions small{.work = {.memory_bytes = 8 << 20, .threads = 2}};
        const auto rows = run_recipe(CheckpointBuilder().tensor("w", type, data).build(), scratch / "rows",
                                     {"--ranks", "7", "--shard", "w=-,ranks"}, small);
        std::atomic<std::uint64_t> read_bytes = 0;
        SourcePtr columns;
        {
            const ScopedFileHook hook([&](FileOperation operation, const std::filesystem::path&, std::uint64_t size) {
                read_bytes += operation == FileOperation::Read ? size : 0;
                return 0;
            });
            columns = run_recipe(rows, scratch / "columns", {"--ranks", "5", "--shard", "w=-,-,ranks"}, small);
        }
        QVERIFY(read_bytes < type.size_bytes() * 11 / 10);
        QVERIFY(
            run_recipe(columns, scratch / "whole", {"--ranks", "1"}, {.work = {.memory_bytes = 1 << 20}})->read("w") ==
            data);
        const Box slice{{1, 700, 200}, {2, 30, 500}};
        QVERIFY(columns->read("w", slice) == slice_of(data, type, slice));
    }

    void moreFilesThanDescriptors()
    {
        const Scratch scratch;
        const TensorType type{DType::UInt8, {200, 150}};
        const auto data = noise(type.size_bytes());
        rlimit before{};
        ::getrlimit(RLIMIT_NOFILE, &before);
        const auto restore_limit = qScopeGuard([&] { ::setrlimit(RLIMIT_NOFILE, &before); });
        const rlimit tight{64, before.rlim_max};
        ::setrlimit(RLIMIT_NOFILE, &tight);
        const auto rows =
            run_recipe(CheckpointBuilder().tensor("w", type, data).build(), scratch / "rows", {"--ranks", "200"});
        QVERIFY(run_recipe(rows, scratch / "columns", {"--ranks", "150", "--shard", "w=-,ranks"})->read("w") == data);
        QVERIFY(!std::filesystem::exists(scratch / "columns/checkpoint.h5"));
    }

    void layoutsWithNoRule()
    {
        const auto meshed = CheckpointBuilder(Mesh::parse("dp=2,tp=2"))
                                .tensor("both", matrix_, data_, layout_over({{"dp"}, {"tp"}}))
                                .tensor("columns", matrix_, data_, layout_over({{}, {"tp"}}))
                                .tensor("whole", matrix_, data_)
                                .tensor("scalar", {DType::Float32, {}}, std::span(data_).first(4))
                                .build();
        QCOMPARE(planned_layouts(meshed->checkpoint(), {"--mesh", "tp=3,dp=5"}),
                 "dp,tp | -,tp | replicated | replicated");
        QCOMPARE(planned_layouts(meshed->checkpoint(), {"--ranks", "3"}),
                 "cut on dim 0 | cut on dim 1 | replicated | replicated");
        QCOMPARE(planned_layouts(meshed->checkpoint(), {"--mesh", "x=2,y=2"}),
                 "conflict | conflict | replicated | replicated");
        QCOMPARE(
            planned_layouts(meshed->checkpoint(), {"--mesh", "x=2,y=2", "--shard", "*=x", "--shard", "columns=-,y+x"}),
            "x | -,y+x | x | replicated");
        const auto whole = CheckpointBuilder().tensor("w", matrix_, data_).build();
        QCOMPARE(planned_layouts(whole->checkpoint(), {"--ranks", "4"}), "cut on dim 0");
        QCOMPARE(planned_layouts(whole->checkpoint(), {"--mesh", "x=2,y=2"}), "replicated");
    }

    void meshesThatDoNotFit()
    {
        const auto source = CheckpointBuilder().tensor("w", matrix_, data_).build();
        const auto plan = [&](const std::vector<std::string>& words) {
            require_no_problems(make_plan(source->checkpoint(), recipe_of(words)).problems);
        };
        VERIFY_ERROR(plan({"--ranks", "4", "--cut", "exact"}), ErrorKind::Conflict, "'w'", "10 elements", "4 ranks");
        VERIFY_ERROR(plan({"--ranks", "4", "--shard", "w=-,-,ranks"}), ErrorKind::Conflict, "'w'", "dimension 2");
        VERIFY_ERROR(plan({"--ranks", "4", "--shard", "w=ranks,ranks"}), ErrorKind::Conflict, "twice");
        VERIFY_ERROR(plan({"--mesh", "dp=4", "--shard", "w=tp"}), ErrorKind::Usage, "'tp'", "dp=4");
        VERIFY_ERROR(plan({"--mesh", "dp=4", "--shard", "v=dp"}), ErrorKind::Usage, "'v'", "matches nothing");
    }

    void recipesSurviveTheirFileAndTheirCommand()
    {
        const Recipe recipe = recipe_of(
            {"--mesh", "dp=2,tp=2", "--skip", "opt *", "--keep", "-x", "--shard", "w=-,tp+dp", "--cut", "balanced"});
        QVERIFY(recipe_from_json("\xEF\xBB\xBF" + recipe_to_json(recipe)) == recipe);
        QCOMPARE(command_line(recipe, "my run", "-out"), "shardscope reshard 'my run' ./-out --mesh dp=2,tp=2 --skip "
                                                         "'opt *' --keep=-x --shard w=-,tp+dp --cut balanced");
        VERIFY_ERROR(recipe_from_json(R"({"rules": [{"skpi": "a"}]})"), ErrorKind::Usage, "rule 1",
                     "did you mean 'skip'");
        VERIFY_ERROR(recipe_from_json(R"({"rules": [{"skip": "a", "skip": "b"}]})"), ErrorKind::Usage, "twice");
        VERIFY_ERROR(recipe_from_json("{\n\"rules\": [}"), ErrorKind::Usage, "line 2");
        VERIFY_ERROR(recipe_from_json(R"({"version": 99})"), ErrorKind::Unsupported, "newer");
    }
};

SHARDSCOPE_SUITE(ReshardTest)

} // namespace
} // namespace shardscope::test

#include "reshard_test.moc"
