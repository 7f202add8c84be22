#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/spelling/recipe_json.hpp"
#include "core/plan/suggestions.hpp"
#include "core/run/plan_file.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

using Words = std::vector<std::string>;
using Floats = std::vector<float>;

Leaf tensor(std::string path, Shape shape, DType dtype = DType::Float32)
{
    return {.path = std::move(path), .type = TensorType{dtype, std::move(shape)}};
}

Leaf placeholder(std::string path)
{
    return {.path = std::move(path), .kind = LeafKind::Placeholder};
}

Leaf value(std::string path, Value content)
{
    return {.path = std::move(path), .kind = LeafKind::Value, .value = std::move(content)};
}

/// Restoring {params: {w: f32[8], b: f32[2]}, opt: [f32[3], f32[3]], step: 7} into other trees, as Orbax would.
class TargetsTest : public QObject {
    Q_OBJECT

    const Floats data_{0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5, 10.5, 11.5};
    const std::vector<Leaf> saved_leaves_{tensor("params/w", {8}), tensor("params/b", {2}), tensor("opt/0", {3}),
                                          tensor("opt/1", {3}), value("step", std::int64_t{7})};

    [[nodiscard]] SourcePtr tree(const std::vector<Leaf>& leaves, std::size_t first_element = 0,
                                 const Mesh& mesh = {}) const
    {
        CheckpointBuilder builder(mesh);
        for (const Leaf& leaf : leaves) {
            builder.leaf(leaf, view_of(data_).subspan(4 * first_element, leaf.size_bytes()));
        }
        return builder.node("opt", {.container = ContainerKind::List}).build();
    }

    /// The saved tree without what starts with `removed`, and with `added`.
    [[nodiscard]] SourcePtr wanted(std::string_view removed, const std::vector<Leaf>& added = {}) const
    {
        std::vector<Leaf> leaves = saved_leaves_;
        std::erase_if(leaves, [&](const Leaf& leaf) { return !removed.empty() && leaf.path.starts_with(removed); });
        leaves.insert(leaves.end(), added.begin(), added.end());
        return tree(leaves);
    }

    [[nodiscard]] Plan plan(const SourcePtr& like, Words words = {}) const
    {
        words.insert(words.begin(), {"--like", "wanted"});
        return make_plan(checkpoints_of({tree(saved_leaves_), like}), recipe_of(words));
    }

    /// Every verdict but "load", after the checker has agreed on whether the plan can run.
    [[nodiscard]] std::string verdicts(const SourcePtr& like, const Words& words = {}) const
    {
        const Plan made = plan(like, words);
        Words others;
        for (const PlanEntry& entry : made.entries) {
            if (entry.verdict != Verdict::Load) {
                others.push_back(entry.path + "=" += name_of(entry.verdict));
            }
        }
        const bool passed = check_plan(made, checkpoints_of({tree(saved_leaves_), like})).passed();
        return join(others, " ") + (passed ? "" : " (refused)");
    }

    template <typename T>
    [[nodiscard]] std::vector<T> restored_w(const Leaf& w, const Words& words = {}) const
    {
        const Scratch scratch;
        const auto like = wanted("params/w", {w});
        run_job(plan(like, words), {tree(saved_leaves_), like}, scratch / "out");
        return values_of<T>(*open_checkpoint(scratch / "out"), "params/w");
    }

    static Words suggestions(const Words& saved_names, const Words& wanted_names)
    {
        std::array<Checkpoint, 2> trees;
        for (std::size_t i = 0; i < saved_names.size(); ++i) {
            trees[0].leaves.push_back(tensor(saved_names[i], {4}));
            trees[1].leaves.push_back(tensor(wanted_names.at(i), {4}));
        }
        const std::array<const Checkpoint*, 2> sources{&trees[0], &trees[1]};
        Recipe recipe{.like = "wanted"};
        Words rules;
        for (const Suggestion& suggestion : suggest_renames(make_plan(sources, recipe), sources)) {
            for (const Edit& rename : suggestion.renames) {
                rules.push_back(recipe.edits.emplace_back(rename).text);
            }
        }
        const Plan accepted = make_plan(sources, recipe);
        for (std::size_t i = 0; i < wanted_names.size(); ++i) {
            if (accepted.entries[i].origin != LeafRef{0, i}) {
                rules.push_back("unmatched " + wanted_names[i]);
            }
        }
        return rules;
    }

private slots:
    void whatTheTargetLacksIsUnusedOrAConflict()
    {
        QCOMPARE(verdicts(wanted("opt")), "opt/0=unused opt/1=unused");
        QCOMPARE(verdicts(wanted("opt"), {"--strict"}), "opt/0=conflict opt/1=conflict (refused)");
        QCOMPARE(verdicts(wanted("opt"), {"--strict", "--skip", "opt"}), "opt/0=unused opt/1=unused");
    }

    void placeholdersInTheTarget()
    {
        QCOMPARE(verdicts(wanted("", {placeholder("new")})), "new=placeholder");
        QCOMPARE(verdicts(wanted("", {placeholder("new/x")})), "new/x=placeholder");
        QCOMPARE(verdicts(wanted("step", {placeholder("step")})), "step=placeholder");
        QCOMPARE(verdicts(wanted("params", {placeholder("params")}), {"--strict"}),
                 "params=placeholder params/w=unused params/b=unused");
        QCOMPARE(verdicts(wanted("params", {value("params", EmptyContainer{})}), {"--strict"}),
                 "params/w=unused params/b=unused");
    }

    void listsKeepTheirLength()
    {
        VERIFY_ERROR(require_no_problems(plan(wanted("", {placeholder("opt/2")})).problems), ErrorKind::Conflict,
                     "'opt'", "3 items", "with 2");
        VERIFY_ERROR(require_no_problems(plan(wanted("opt/1")).problems), ErrorKind::Conflict, "'opt'", "1 item");
        QCOMPARE(verdicts(wanted("opt/1"), {"--skip", "opt"}), "opt/0=placeholder opt/1=unused");
    }

    void aMissingLeafBlocksTheJobUntilItIsMarked()
    {
        const auto like = wanted("", {tensor("new", {2})});
        QCOMPARE(verdicts(like), "new=missing (refused)");
        VERIFY_ERROR(require_no_problems(plan(like).problems), ErrorKind::Conflict, "'new'", "--skip new");
        QCOMPARE(verdicts(like, {"--skip", "new"}), "new=placeholder");
        VERIFY_ERROR(require_no_problems(plan(wanted("step", {value("step", {})})).problems), ErrorKind::Conflict,
                     "'step'", "--skip step");
        VERIFY_ERROR(require_no_problems(plan(tree({tensor("parms/w", {8})})).problems), ErrorKind::Conflict,
                     "nothing matched");
    }

    void shapesChangeOnlyWhenAskedAndDTypesAreCast()
    {
        VERIFY_ERROR(restored_w<float>(tensor("params/w", {12})), ErrorKind::Conflict, "[12]", "[8]",
                     "--resize params/w=like");
        QCOMPARE(restored_w<float>(tensor("params/w", {10}), {"--resize", "params/w=like"}),
                 (Floats{0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 0, 0}));
        QCOMPARE(restored_w<float>(tensor("params/w", {2}), {"--resize", "params/w=like"}), (Floats{0.5, 1.5}));
        QCOMPARE(
            plan(wanted("params/w", {tensor("params/w", {12})}), {"--resize", "params/w=like"}).entries.back().reason,
            "padded with zeros from [8]; as wanted");
        QCOMPARE(restored_w<std::uint16_t>(tensor("params/w", {8}, DType::Float16)).at(1), 0x3E00);
        QCOMPARE(restored_w<std::int32_t>(tensor("params/w", {8}, DType::Int32)),
                 (std::vector{0, 1, 2, 3, 4, 5, 6, 7}));
        QVERIFY(plan(wanted("params/w", {tensor("params/w", {8}, DType::Int32)})).entries.back().is_lossy);
    }

    void theTargetGivesTheLayoutAlsoAsAListing()
    {
        const Scratch scratch;
        write_file(scratch / "tree.json", "\xEF\xBB\xBF{\"ranks\": 2, \"leaves\": [{\"path\": \"params/w\", \"kind\": "
                                          "\"tensor\", \"dtype\": \"float32\", \"shape\": [8],\r\n"
                                          "\"shards\": [{\"rank\": 1, \"offset\": [0], \"shape\": [5]}, {\"rank\": 0, "
                                          "\"offset\": [5], \"shape\": [3]}]}]}");
        const auto result = run_recipe(tree(saved_leaves_), scratch / "out", {"--like", scratch / "tree.json"});
        QVERIFY(shards_of(result->checkpoint().leaves.at(0), result->checkpoint().mesh) ==
                (std::vector<Shard>{{1, {{0}, {5}}}, {0, {{5}, {3}}}}));
        QCOMPARE(values_of<float>(*result, "params/w").back(), 7.5F);
        VERIFY_ERROR(run_recipe(open_checkpoint(scratch / "tree.json"), scratch / "none"), ErrorKind::Corrupt,
                     "only a listing");
    }

    void fallbacksFillWhatIsMissingOrAPlaceholder()
    {
        const Scratch scratch;
        save_checkpoint(tree({tensor("old/b", {2}), placeholder("old/head"), tensor("old/w", {8})}, 1), scratch / "b");
        save_checkpoint(tree({tensor("params/head", {1}), tensor("params/b", {2})}, 2), scratch / "c");
        const Words words{"--skip",   "params/b",    "--fallback", scratch / "b",
                          "--rename", "^old=params", "--fallback", scratch / "c"};
        QVERIFY(recipe_from_json(recipe_to_json(recipe_of(words))) == recipe_of(words));
        const auto result = run_recipe(tree(saved_leaves_), scratch / "out", words, {.verify = true});
        QCOMPARE(values_of<float>(*result, "params/w").front(), 0.5F);
        QCOMPARE(values_of<float>(*result, "params/b"), (Floats{1.5, 2.5}));
        QCOMPARE(values_of<float>(*result, "params/head"), Floats{2.5});
        VERIFY_ERROR(run_recipe(tree(saved_leaves_), scratch / "c", words, {.overwrite = true}), ErrorKind::Usage,
                     "holds the source");
    }

    void renames()
    {
        const auto source = tree(saved_leaves_);
        const auto renamed = [&](const std::string& rule) {
            Plan made = make_plan(source->checkpoint(), recipe_of({"--rename", rule}));
            require_no_problems(check_plan(made, std::array{&source->checkpoint()}).problems);
            return made.target;
        };
        QCOMPARE(renamed("params/(.)=net.\\1").leaves[1].path, "net.b");
        QCOMPARE(renamed("^opt=state/moments").nodes.at("state/moments").container, ContainerKind::List);
        QCOMPARE(renamed("opt/0=opt/mu").nodes.at("opt").container, ContainerKind::Dict);
        VERIFY_ERROR(renamed("opt/.=m"), ErrorKind::Conflict, "'opt/0'", "'opt/1'", "--rename 'opt/.=m'");
        VERIFY_ERROR(renamed("(opt=x"), ErrorKind::Usage, "'(opt'", "regular expression");
        VERIFY_ERROR(renamed("opt=\\1"), ErrorKind::Usage, "'\\1'");
        VERIFY_ERROR(renamed("absent=x"), ErrorKind::Usage, "matches nothing");
    }

    void aFewRulesAreSuggestedForManyMismatches()
    {
        QCOMPARE(suggestions({"module.a.w", "module.b.w"}, {"a.w", "b.w"}), Words{"^module\\.="});
        QCOMPARE(suggestions({"a.w", "b.w"}, {"_orig_mod.a.w", "_orig_mod.b.w"}), Words{"^=_orig_mod."});
        QCOMPARE(suggestions({"layers_3.q", "layers_3.k", "layers_12.q", "layers_norm"},
                             {"layers.3.q", "layers.3.k", "layers.12.q", "layers_norm"}),
                 Words{"layers_(\\d)=layers.\\1"});
        QCOMPARE(suggestions({"m.h_0.ln.gamma", "m.h_0.fc.weight", "m.h_1.ln.gamma"},
                             {"h.0.ln.weight", "h.0.fc.weight", "h.1.ln.weight"})
                     .size(),
                 3U);
        QCOMPARE(suggestions({"norm.gamma", "norm.beta"}, {"norm.weight", "norm.bias"}),
                 (Words{"\\.beta$=.bias", "\\.gamma$=.weight"}));
        QCOMPARE(suggestions({"x.left", "x.right"}, {"x.one", "x.two"}), (Words{"unmatched x.one", "unmatched x.two"}));
        QCOMPARE(suggestions({"a.q_lin", "a.k_lin"}, {"a.q_proj", "a.k_proj"}), Words{"_lin$=_proj"});
    }

    void aDoubtfulRenameIsNotSuggested()
    {
        QCOMPARE(suggestions({"h.0.attention_norm.w", "h.0.ffn_norm.w"},
                             {"h.0.input_layernorm.w", "h.0.post_attention_layernorm.w"}),
                 (Words{"unmatched h.0.input_layernorm.w", "unmatched h.0.post_attention_layernorm.w"}));
        QCOMPARE(suggestions({"x.norm", "y"}, {"x.pre_norm", "x.post_norm"}).size(), 2U);

        const auto like = tree({tensor("opt/mu.0", {3}), tensor("opt/nu.0", {3}), tensor("net/w", {8})});
        const Plan made = plan(like);
        QVERIFY(made.warnings.at(0).starts_with("names and shapes leave a doubt whether 'opt/mu.0' is 'opt/0'"));
        const auto saved = tree({tensor("params/w", {8})});
        const auto sources = checkpoints_of({saved, like});
        QCOMPARE(describe(suggest_renames(make_plan(sources, made.recipe), sources).at(0)),
                 "--rename '^params/=net/' would match 1 more leaf: 'params/w' becomes 'net/w'");
    }
};

SHARDSCOPE_SUITE(TargetsTest)

} // namespace
} // namespace shardscope::test

#include "targets_test.moc"
