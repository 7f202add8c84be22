#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/model/text.hpp"
#include "core/plan/checker.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/spelling/recipe_json.hpp"
#include "core/run/recipe_file.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <unistd.h>

namespace shardscope::test {
namespace {

/// Rules mean what a person means.
class MeaningTest : public QObject {
    Q_OBJECT

    using Texts = std::vector<std::string>;
    using Leaves = std::vector<Leaf>;

    static Leaf array(std::string path, Shape shape = {4, 2}, DType dtype = DType::Float32)
    {
        return {.path = std::move(path), .type = TensorType{dtype, std::move(shape)}};
    }

    static Leaf plain(std::string path, Value value)
    {
        return {.path = std::move(path), .kind = LeafKind::Value, .value = std::move(value)};
    }

    /// After requiring that the checker passes it.
    static Plan plan(const std::vector<Checkpoint>& trees, const Texts& words)
    {
        std::vector<const Checkpoint*> sources(trees.size());
        std::ranges::transform(trees, sources.begin(), [](const Checkpoint& tree) { return &tree; });
        Plan made = make_plan(sources, recipe_of(words));
        require_no_problems(check_plan(made, sources).problems);
        return made;
    }

    /// "new<saved" for each loaded leaf.
    static std::string loaded(const Checkpoint& source, const Texts& words)
    {
        Texts paths;
        for (const PlanEntry& entry : plan({source}, words).entries) {
            if (entry.verdict == Verdict::Load) {
                paths.push_back(entry.path + "<" + source.leaves[entry.origin->leaf].path);
            }
        }
        return join(paths, " ");
    }

    static Checkpoint fused_source()
    {
        Checkpoint source{.format = "hdf5", .mesh = Mesh::parse("tp=2"), .leaves = {array("qkv", {8, 2})}};
        source.leaves[0].layout = std::make_shared<const Layout>(Layout{{{{"tp"}, {4, 2, 2}}}});
        return source;
    }

    /// The indices of `dimension` that rank 0 has of the last leaf.
    static Shape first_rank(const std::vector<Checkpoint>& trees, Texts words, std::size_t dimension = 0)
    {
        words.insert(words.begin(), {"--mesh", "tp=2", "--shard", dimension == 0 ? "qkv=tp" : "qkv=-,tp"});
        const Checkpoint target = plan(trees, words).target;
        const Leaf& leaf = target.leaves.back();
        Shape indices;
        for (const Box& box : boxes_of_rank(*leaf.layout, target.mesh, leaf.type->shape, 0)) {
            for (std::int64_t i = box.offset[dimension]; i < box.end(dimension); ++i) {
                indices.push_back(i);
            }
        }
        return indices;
    }

private slots:
    void aMarkDoesNotCatchWhatIsRenamedOntoIt()
    {
        const Checkpoint source{.leaves = {array("m.h.8.w"), array("m.h.9.w"), array("m.h.9.moe"), array("m.beta")}};
        for (const char* mark : {"m.h.8", "*h.8", "m.h.8.*"}) {
            QCOMPARE(loaded(source, {"--skip", mark, "--rename", "9=8", "--rename", "beta=bias", "--skip", "*bias"}),
                     "m.h.8.w<m.h.9.w m.h.8.moe<m.h.9.moe");
        }
        QCOMPARE(loaded(source, {"--root", "m", "--skip", "*moe", "--skip", "h.8", "--rename", "9=8"}),
                 "h.8.w<m.h.9.w beta<m.beta");
        QCOMPARE(loaded(source, {"--only", "m.h.8", "--rename", "9=8"}), "m.h.8.w<m.h.8.w");
    }

    void aFusedDeclarationSurvives()
    {
        const Checkpoint source = fused_source();
        const Shape own{0, 1, 4, 6};
        QCOMPARE(first_rank({source}, {"--resize", "qkv=-,3"}), own);
        QCOMPARE(first_rank({source}, {"--reshape", "qkv=8,1,2"}), own);
        QCOMPARE(first_rank({source}, {"--transpose", "qkv=1,0"}, 1), own);
        QCOMPARE(first_rank({source}, {"--unstack", "qkv=1:p.{}", "--stack", "qkv=1:p.{}"}), own);
        QCOMPARE(first_rank({source}, {"--split", "qkv=0:q@4,kv@4", "--concat", "qkv=0:kv,q"}), (Shape{0, 2, 4, 5}));
        QCOMPARE(first_rank({source, {.leaves = {array("qkv", {8, 2})}}}, {"--like", "plain"}), own);
        QCOMPARE(first_rank({{.leaves = {array("x")}}, source}, {"--fallback", "fused"}), own);
    }

    void aLostDeclarationStopsOnlyACut()
    {
        const Checkpoint source = fused_source();
        VERIFY_ERROR(first_rank({source}, {"--resize", "qkv=10"}), ErrorKind::Conflict, "'qkv'", "--fused");
        VERIFY_ERROR(first_rank({source}, {"--reshape", "qkv=16"}), ErrorKind::Conflict, "'qkv'", "--fused");
        QCOMPARE(first_rank({source}, {"--resize", "qkv=10", "--fused", "qkv=0:4,2,4"}), (Shape{0, 1, 4, 6, 7}));
        QCOMPARE(first_rank({source}, {"--resize", "qkv=10"}, 1), Shape{0});
        QCOMPARE(first_rank({source}, {"--shard", "qkv=-", "--to", "orbax"}).size(), 8U);
    }

    void aResizeTakesMomentsAlong()
    {
        const Checkpoint source{.leaves = {array("model/embed"), array("model/head"), array("optimizer/embed/exp_avg"),
                                           array("optimizer/head/exp_avg"), array("optimizer/embed/step", {})}};
        for (const char* rule : {"model/embed=6,-", "*embed=6,-"}) {
            Texts shapes;
            for (const Leaf& leaf : plan({source}, {"--resize", rule}).target.leaves) {
                shapes.push_back(describe(leaf.type->shape));
            }
            QCOMPARE(join(shapes, ""), "[6, 2][4, 2][6, 2][4, 2][]");
        }
    }

    void quantisedWeightsStayWithTheirScales()
    {
        using enum DType;
        for (const auto& [weight, dtype, scale] : std::vector<std::tuple<std::string, DType, std::string>>{
                 {"fc.weight", Float8E4M3Fn, "fc.weight_scale_inv"},
                 {"fc/weight", Int8, "fc/weight_scale"},
                 {"experts.up_blocks", UInt8, "experts.up_scales"},
                 {"fc.qweight", Int32, "fc.scales"},
                 {"fc.weight", UInt8, "fc.weight.absmax"},
                 {"fc.weight", Int8, "fc.SCB"}}) {
            const Checkpoint source{.leaves = {array(weight, {4, 2}, dtype), array(scale), array("norm/scale")}};
            VERIFY_ERROR(plan({source}, {"--cast", "*=bfloat16"}), ErrorKind::Conflict, "scales", weight);
            VERIFY_ERROR(plan({source}, {"--cast", weight + "$=int64"}), ErrorKind::Conflict, "without their scales");
            VERIFY_ERROR(plan({source}, {"--skip", scale}), ErrorKind::Conflict, scale, "left out");
            QCOMPARE(plan({source}, {"--cast", "norm=bfloat16", "--to", "safetensors"}).target.leaves.size(), 3U);
            QCOMPARE(plan({source}, {"--only", "norm"}).count(Verdict::Load), 1U);
        }
        const Checkpoint ordinary{
            .leaves = {array("ln/weight"), array("ln/scale"), array("ln/weight_scale"), array("step", {}, Int32)}};
        QCOMPARE(plan({ordinary}, {"--cast", "*=bfloat16", "--skip", "*scale"}).count(Verdict::Load), 2U);

        Checkpoint object{.leaves = {array("w/impl/codes", {4, 2}, Int8), array("w/impl/step")}};
        object.nodes["w"] = {ContainerKind::Object, "torchao.Quantised", {}, {{"python.made_by", "wrapper"}}};
        VERIFY_ERROR(plan({object}, {"--to", "safetensors"}), ErrorKind::Conflict, "torchao", "--to torch");
        QCOMPARE(plan({object}, {"--to", "torch"}).count(Verdict::Load), 2U);
    }

    void aModuleIsGivenAsItsStateDict()
    {
        const std::string fc = "net/_modules/fc/";
        Checkpoint source{.leaves = {plain("epoch", std::int64_t{3}), array("net/_parameters/embed"),
                                     array("net/_buffers/mean"), array("net/_buffers/grid"),
                                     plain("net/_non_persistent_buffers_set/0", std::string("grid")),
                                     array(fc + "_parameters/weight"), plain(fc + "_parameters/bias", {}),
                                     plain(fc + "_buffers", EmptyContainer{}), array(fc + "cache")}};
        source.leaves[5].tied_to = "net/_parameters/embed";
        source.nodes["net"] = {.container = ContainerKind::Object, .class_name = "Net"};
        QVERIFY(plan({source}, {}).notices.at(0).message.remedies().at(0).option == "state-dict");

        const Plan made = plan({source}, {"--state-dict", "--rename", "mean=average", "--to", "torch"});
        Texts paths;
        for (const Leaf& leaf : made.target.leaves) {
            paths.push_back(leaf.path + (leaf.tied_to ? "=" + *leaf.tied_to : ""));
        }
        QCOMPARE(join(paths, " "), "epoch net/embed net/average net/fc.weight=net/embed");
        QVERIFY(made.target.nodes.at("net") == NodeInfo{.container = ContainerKind::OrderedDict});
        QVERIFY(summarize(made).starts_with("Restores 4 of 9 leaves"));
        QVERIFY(recipe_from_json(recipe_to_json(made.recipe)) == made.recipe);
        QCOMPARE(loaded(source, {"--state-dict", "--root", "net", "--only", "fc"}),
                 "fc.weight<net/_modules/fc/_parameters/weight");
    }

    void float4IsRepackedBothWays()
    {
        const Scratch scratch;
        const std::vector<std::uint8_t> pairs{0x21, 0x43, 0x65, 0xF7};
        const auto source = CheckpointBuilder().tensor("w", {DType::Float4E2M1FnX2, {2, 2}}, view_of(pairs)).build();
        const auto single = run_recipe(source, scratch / "a.safetensors", {"--to", "safetensors"}, {.verify = true});
        QCOMPARE(describe(*single->checkpoint().leaves[0].type), "float4_e2m1fn[2, 4]");
        QCOMPARE(values_of<std::uint8_t>(*single, "w"), (std::vector<std::uint8_t>{1, 2, 3, 4, 5, 6, 7, 15}));
        const auto paired = run_recipe(single, scratch / "b.pt", {"--to", "torch"}, {.verify = true});
        QVERIFY(paired->checkpoint().leaves[0].type == source->checkpoint().leaves[0].type);
        QCOMPARE(values_of<std::uint8_t>(*paired, "w"), pairs);
        QCOMPARE(values_of<std::uint8_t>(*run_recipe(single, scratch / "c", {"--like", scratch / "b.pt"}), "w"), pairs);
        const auto cast = run_recipe(single, scratch / "d.pt", {"--to", "torch", "--cast", "w=float32"});
        QCOMPARE(values_of<float>(*cast, "w"), (std::vector<float>{0.5, 1, 1.5, 2, 3, 4, 6, -6}));
    }

    void orbaxTakesItsNarrowDTypes()
    {
        const Scratch scratch;
        const std::vector<std::uint8_t> codes{1, 3};
        for (const DType dtype : {DType::Int2, DType::Float4E2M1Fn, DType::Float8E8M0Fnu}) {
            const auto result = run_recipe(CheckpointBuilder().tensor("w", {dtype, {2}}, view_of(codes)).build(),
                                           scratch / name_of(dtype), {"--to", "orbax"}, {.verify = true});
            QCOMPARE(result->checkpoint().leaves[0].type->dtype, dtype);
        }
    }

    void whatPeopleTypeIsUnderstood()
    {
        for (const std::string name : {"bf16", "BF16", "torch.bfloat16", "jnp.BFloat16"}) {
            QCOMPARE(recipe_of({"--cast", "*=" + name}).casts.at(0).dtype, DType::BFloat16);
        }
        QVERIFY(recipe_of({"--cast", "a=FP16", "--cast", "b=torch.half", "--to", "DCP", "--cut", "Exact", "--tied",
                           "ONE", "--per-rank", "r=Copy:1", "--resize", "W=Like", "--merge", "Llama"}) ==
                recipe_of({"--cast", "a=float16", "--cast", "b=float16", "--to", "dcp", "--cut", "exact", "--tied",
                           "one", "--per-rank", "r=copy:1", "--resize", "W=like", "--merge", "llama"}));
        VERIFY_ERROR(recipe_of({"--cast", "*=fp8"}), ErrorKind::Usage, "float8_e4m3fn");
        VERIFY_ERROR(recipe_of({"--resize", "w=32,064"}), ErrorKind::Usage, "write 32064");
        VERIFY_ERROR(recipe_of({"--fused", "w=0:4,096,1024"}), ErrorKind::Usage, "write 4096");

        const std::string text = recipe_to_json(recipe_of({"--skip", "opt"}));
        std::array<int, 2> ends{};
        QVERIFY(pipe(ends.data()) == 0 && write(ends[1], text.data(), text.size()) == std::ssize(text));
        close(ends[1]);
        QVERIFY(load_recipe("/dev/fd/" + std::to_string(ends[0])) == recipe_of({"--skip", "opt"}));
        close(ends[0]);
    }
};

SHARDSCOPE_SUITE(MeaningTest)

} // namespace
} // namespace shardscope::test

#include "meaning_test.moc"
