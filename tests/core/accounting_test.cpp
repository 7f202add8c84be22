#include "core/model/format_traits.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/plan/checker.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "tests/core/property.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <set>

namespace shardscope::test {
namespace {

class AccountingTest : public QObject {
    Q_OBJECT

    using Texts = std::vector<std::string>;

    static Checkpoint tree(const Texts& paths)
    {
        Checkpoint made;
        for (const std::string& path : paths) {
            made.leaves.push_back({.path = path, .type = TensorType{DType::Float32, {4, 2}}});
        }
        return made;
    }

    template <typename Items>
    static auto one_of(const Items& items)
    {
        return items[draw(0, static_cast<int>(items.size()) - 1)];
    }

    static Checkpoint draw_tree()
    {
        Checkpoint made{.mesh = Mesh::parse("2")};
        std::set<std::string> taken;
        for (int left = draw(1, 12); left > 0; --left) {
            Leaf leaf{.path = one_of(Texts{"", "", "m/", "m/h.0.", "m/h.1.", "opt/", "ema.", "x/", "y/"}) +
                              one_of(Texts{"q", "k", "w", "b", "step"})};
            const int kind = draw(0, 7);
            if (!taken.insert(leaf.path).second) {
                continue;
            }
            if (kind == 0) {
                leaf.kind = LeafKind::Value;
                leaf.value = draw(0, 1) == 0 ? Value(std::int64_t{1}) : Value(Bytes{"b"});
            } else {
                leaf.type = {DType::Float32, {4, 2}};
            }
            if (kind == 1) {
                leaf.rank = 0;
                made.leaves.push_back(leaf);
                leaf.rank = 1;
            }
            leaf.tied_to = kind == 2 && !made.leaves.empty() ? std::optional(made.leaves[0].path) : std::nullopt;
            made.leaves.push_back(leaf);
        }
        return made;
    }

    static Texts draw_rule(const Checkpoint& source)
    {
        const std::string path = one_of(source.leaves).path;
        const std::string top = path.substr(0, path.find_first_of("/."));
        return one_of(std::vector<Texts>{{"--skip", path},
                                         {"--skip", top},
                                         {"--only", top},
                                         {"--keep", path},
                                         {"--root", top},
                                         {"--rename", "^" + top + "=" + one_of(Texts{"m", "opt", "z"})},
                                         {"--rename", R"(h\.1=h.0)"},
                                         {"--resize", top + "=" + std::to_string(draw(1, 6))},
                                         {"--transpose", top + "=1,0"},
                                         {"--split", "w=0:w1,w2"},
                                         {"--concat", "qk=0:q,k"},
                                         {"--stack", "h=0:h.{}"},
                                         {"--unstack", "b=1:b.{}"},
                                         {"--tied", "one"},
                                         {"--ranks", "1"}});
    }

    /// Whether `said` quotes `path` or a subtree that holds it.
    static bool names(const std::string& said, const std::string& path)
    {
        for (std::size_t end = 0; end <= path.size(); ++end) {
            const std::string start = path.substr(0, end);
            if (end == path.size()
                    ? said.find("'" + start + "'") != std::string::npos
                    : fold_length(path, end) > 0 && said.find("in '" + start + "'") != std::string::npos) {
                return true;
            }
        }
        return false;
    }

    /// Judges by the pieces alone how much of a saved leaf the result has.
    static void require_accounted_for(const Plan& plan, const std::string& said, LeafRef ref, const Leaf& saved,
                                      bool joins)
    {
        std::int64_t elements = 0;
        bool is_taken = false;
        bool is_named = false;
        for (const PlanEntry& entry : plan.entries) {
            const bool is_written = entry.verdict == Verdict::Load && entry.target;
            const bool is_its =
                entry.origin == ref || (joins && entry.origin && entry.origin->source == ref.source &&
                                        (entry.path.ends_with("qk") || entry.path.find("h.") != std::string::npos));
            is_taken = is_taken || (is_written && entry.origin == ref && !saved.type);
            for (const Piece& piece : entry.pieces) {
                elements += is_written && !piece.is_fill && piece.origin == ref ? piece.from.element_count() : 0;
            }
            is_named = is_named || (is_its && names(said, entry.path));
        }
        require(is_taken || is_named || (saved.type && elements >= element_count(saved.type->shape)),
                saved.path + " is lost by " + command_line(plan.recipe, "a", "b") + ", which says " + said);
    }

private slots:
    void everyLeafIsInTheResultOrIsNamed()
    {
        int sound = 0;
        int partial = 0;
        const auto property = [&] {
            const std::array trees{draw_tree(), draw_tree()};
            Checkpoint wanted = trees[0];
            wanted.leaves.resize(draw(1, static_cast<int>(wanted.leaves.size())));
            std::vector sources{&trees[0]};
            Texts words{"--to", std::string(one_of(output_format_names())), "--per-rank",
                        one_of(Texts{"*=copy:1", "*=copy:0", "*=keep", "*=placeholder"})};
            for (int left = draw(0, 3); left > 0; --left) {
                std::ranges::move(draw_rule(trees[0]), std::back_inserter(words));
            }
            if (draw(0, 3) == 0) {
                words.insert(words.end(), {"--fallback", "other"});
                sources.push_back(&trees[1]);
            }
            const std::size_t saved_sources = sources.size();
            if (draw(0, 3) == 0) {
                words.insert(words.end(), {"--like", "wanted"});
                sources.push_back(&wanted);
            }
            Plan plan;
            try {
                plan = make_plan(sources, recipe_of(words));
            } catch (const Error& error) {
                require(error.kind() == ErrorKind::Usage, error.what());
                return;
            }
            if (!check_plan(plan, sources).passed()) {
                require(!plan.problems.empty(), "the checker alone refuses " + join(words, " "));
                return;
            }
            require(!plan.target.leaves.empty(), "an empty result of " + join(words, " "));
            ++sound;
            partial += plan.count(Verdict::Load) < plan.entries.size() ? 1 : 0;
            // A joined tensor has one entry, which stands for all its parts.
            const bool joins = std::ranges::count(words, "--concat") + std::ranges::count(words, "--stack") > 0;
            const std::string said = summarize(plan) + "\n" + join(plan.warnings, "\n");
            for (std::size_t source = 0; source < saved_sources; ++source) {
                for (std::size_t i = 0; i < sources[source]->leaves.size(); ++i) {
                    require_accounted_for(plan, said, {source, i}, sources[source]->leaves[i], joins);
                }
            }
        };
        QCOMPARE(counterexample(1500, property), "");
        QVERIFY(sound > 400 && partial > 200);
    }

    void theSummaryCountsAgainstTheWholeSource()
    {
        const Checkpoint model = tree({"model.a", "model.b", "lm_head.weight"});
        QCOMPARE(summarize(make_plan(model, recipe_of({"--root", "model"}))),
                 "Restores 2 of 3 leaves · reads 64 B · skips 32 B · without 'lm_head.weight'");
        const Checkpoint run = tree({"w", "opt/s/0", "opt/s/1", "opt/s/2", "opt/s/3", "opt/s/40", "ema"});
        QVERIFY(summarize(make_plan(run, recipe_of({"--only", "w"}))).ends_with("without 5 leaves in 'opt/s', 'ema'"));
        QCOMPARE(make_plan(model, recipe_of({"--resize", "model.a=3,5"})).warnings,
                 Texts{"--resize discards elements of 'model.a'; [4, 2] becomes [3, 5]"});
        QVERIFY(make_plan(model, recipe_of({"--resize", "model.a=5"})).warnings.empty());
    }

    void theSamePartOfManyLayersIsNamedOnce()
    {
        const Checkpoint model = tree({"h.0.attn", "h.0.mlp.up", "h.0.mlp.down", "h.1.attn", "h.1.mlp.up",
                                       "h.1.mlp.down", "h.10.attn", "h.10.mlp.up", "h.10.mlp.down"});
        const auto without = [&](const char* skipped) {
            const std::string summary = summarize(make_plan(model, recipe_of({"--skip", skipped})));
            return summary.substr(summary.find("without"));
        };
        QCOMPARE(without("h.*.mlp"), "without 6 leaves in 'h.*.mlp'");
        QCOMPARE(without("h.*.mlp.up"), "without 3 leaves in 'h.*.mlp.up'");
        QCOMPARE(without("h.1*.attn"), "without 'h.1.attn', 'h.10.attn'");
    }

    void aResultWithNothingInItIsAConflict()
    {
        for (const std::string_view format : output_format_names().subspan(1)) {
            const Plan plan = make_plan(tree({"w"}), recipe_of({"--skip", "*", "--to", std::string(format)}));
            VERIFY_ERROR(require_no_problems(plan.problems), ErrorKind::Conflict, "would hold nothing");
        }
        VERIFY_ERROR(make_plan(tree({}), recipe_of({"--to", "npz"})), ErrorKind::Usage, "empty tree");
    }

    void whatAWriterWouldRefuseIsFoundInThePlan()
    {
        const auto check = [](const Checkpoint& source, const char* format) {
            require_no_problems(make_plan(source, {.format = format}).problems);
        };
        VERIFY_ERROR(check(tree({"a\\b"}), "orbax"), ErrorKind::Conflict, "backslash");
        VERIFY_ERROR(check(tree({"a%2F0.0", "a"}), "orbax"), ErrorKind::Conflict, "among the files of 'a'");
        VERIFY_ERROR(check(tree({std::string(70'000, 'n')}), "npz"), ErrorKind::Conflict, "too long");
        const auto nested = [](std::size_t depth) { return tree({join(Texts(depth, "k"), "/")}); };
        for (const char* format : {"torch", "dcp"}) {
            check(nested(200), format);
            VERIFY_ERROR(check(nested(201), format), ErrorKind::Conflict, "200 levels");
        }
        Checkpoint odd = tree({"t.0/x/0", "t.0.x"});
        odd.nodes["t.0/x"].container = ContainerKind::Tuple;
        VERIFY_ERROR(check(odd, "dcp"), ErrorKind::Conflict, "both be stored as 't.0.x'");
        odd.leaves.push_back({.path = "loop",
                              .kind = LeafKind::Value,
                              .value = std::string("gone"),
                              .hints = {{"python.type", "reference"}}});
        VERIFY_ERROR(check(odd, "torch"), ErrorKind::Conflict, "'loop'", "refers to 'gone'");
    }
};

SHARDSCOPE_SUITE(AccountingTest)

} // namespace
} // namespace shardscope::test

#include "accounting_test.moc"
