#include "core/model/text.hpp"
#include "core/plan/resolve/marks.hpp"
#include "core/view/job_text.hpp"
#include "core/view/tree/details.hpp"
#include "core/view/tree/row_text.hpp"
#include "core/view/tree/selection_presets.hpp"
#include "tests/support/suite.hpp"

#include <random>
#include <set>

namespace shardscope {
namespace {

/// Each path is a float32[4].
Checkpoint checkpoint_of(const std::vector<std::string>& paths)
{
    Checkpoint checkpoint;
    for (const std::string& path : paths) {
        checkpoint.leaves.push_back({.path = path, .type = TensorType{DType::Float32, {4}}});
    }
    return checkpoint;
}

/// "a(b c) d"
std::string sketch(const Outline& outline, const OutlineRows& rows, NodeId parent = root_node)
{
    std::vector<std::string> parts;
    for (const NodeId node : rows.children(parent)) {
        const std::string below = sketch(outline, rows, node);
        parts.push_back(outline[node].name + (below.empty() ? "" : "(" + below + ")"));
    }
    return join(parts, " ");
}

std::string sketch(const Checkpoint& checkpoint, std::string_view filter = {})
{
    const Outline outline(checkpoint);
    return sketch(outline, OutlineRows(outline, filter));
}

std::string spell(const Selection& selection)
{
    std::vector<std::string> parts;
    for (const Mark& mark : selection.marks()) {
        parts.push_back((mark.action == Mark::Action::Skip ? "-" : "+") + mark.pattern);
    }
    return join(parts, " ");
}

Selection click(const Outline& outline, const Selection& selection, std::string_view path, std::string_view filter = {})
{
    return selection.toggled(std::vector{outline.find(path).value_or(root_node)}, OutlineRows(outline, filter));
}

Checkpoint awkward_checkpoint(std::mt19937& random)
{
    const std::vector<std::string> parts{"a", "a", "b", "1", "10", "/", "/", ".", ".", "%2F", "%25", "*", "$", "="};
    std::set<std::string> paths;
    for (int leaf = 0; leaf < 14; ++leaf) {
        std::string path;
        for (auto length = random() % 6; length > 0; --length) {
            path += parts[random() % parts.size()];
        }
        paths.insert(path);
    }
    return checkpoint_of({paths.begin(), paths.end()});
}

class OutlineTest : public QObject {
    Q_OBJECT

private slots:
    void folds_in_natural_order()
    {
        QCOMPARE(sketch(checkpoint_of({"h.10.w", "h.2.w", "h.2.b", "opt/x%2Fy", "opt/x%2Fz", "step"})),
                 "h(2(b w) 10.w) opt/x(y z) step");
        QCOMPARE(sketch(checkpoint_of({"k/.ATTRIBUTES/V", "k/.SLOT/m"})), "k(.ATTRIBUTES/V .SLOT/m)");
        QCOMPARE(sketch(checkpoint_of({""})), "(no name)");
        QCOMPARE(sketch(checkpoint_of({})), "");
    }

    void sums_sizes_and_parameters()
    {
        Checkpoint checkpoint = checkpoint_of({"a.x", "a.y", "a.z", "b"});
        checkpoint.format = "npz";
        checkpoint.leaves[2].kind = LeafKind::Placeholder;
        const Outline outline(checkpoint);
        QCOMPARE(row_text(outline, 1).size, "32 B");
        QCOMPARE(headline(outline), "npz · 1 rank · 4 leaves · 12 parameters · 48 B");
        QCOMPARE(format_count(81'912'576), "81.9 M");
        QCOMPARE(format_count(999'999), "1.0 M");
    }

    void filters_by_words_stars_and_dtype()
    {
        Checkpoint checkpoint = checkpoint_of({"h.0.Attn.w", "h.0.mlp.w", "h.1.Attn.b"});
        checkpoint.leaves[1].type = TensorType{DType::Int8, {4}};
        QCOMPARE(sketch(checkpoint, "attn"), "h(0(Attn.w) 1.Attn.b)");
        QCOMPARE(sketch(checkpoint, " h*.w  ATTN"), "h(0(Attn.w))");
        QCOMPARE(sketch(checkpoint, "int8"), "h(0(mlp.w))");
        QCOMPARE(sketch(checkpoint, "nothing"), "");
    }

    void clicks_become_few_marks_parents_first()
    {
        const Checkpoint checkpoint = checkpoint_of({"l.1.a", "l.1.b", "l.1.c", "l.1.d", "l.10.a", "m", "n"});
        const Outline outline(checkpoint);
        Selection selection = click(outline, Selection(outline), "l.1");
        QCOMPARE(spell(selection), "-l.1");
        QCOMPARE(selection.tick(root_node), Tick::Mixed);
        selection = click(outline, selection, "l.1.b");
        QCOMPARE(spell(selection), "-l.1 +l.1.b");
        QCOMPARE(spell(click(outline, selection, "l")), "");
        QCOMPARE(spell(click(outline, Selection(outline), "l", ".a")), "-l.1.a -l.10.a");
        QCOMPARE(spell(Selection(outline, std::vector(7, true))), "-*");
    }

    void a_tensor_that_is_also_a_parent_is_marked_alone()
    {
        const Checkpoint checkpoint = checkpoint_of({"w/Adam", "w", "w/Adam_1"});
        const Outline outline(checkpoint);
        QCOMPARE(sketch(checkpoint), "w((itself) Adam Adam_1)");
        QCOMPARE(spell(Selection(outline, {false, true, false})), "-w$");
    }

    void ranks_that_share_a_path_change_together()
    {
        Checkpoint checkpoint = checkpoint_of({"rng", "rng", "w"});
        checkpoint.leaves[0].rank = 10;
        checkpoint.leaves[1].rank = 2;
        const Outline outline(checkpoint);
        QCOMPARE(sketch(checkpoint), "rng(rank 2 rank 10) w");
        const Selection selection = Selection(outline).toggled(std::vector<NodeId>{2}, OutlineRows(outline));
        QCOMPARE(selection.skipped(), (std::vector{true, true, false}));
        QCOMPARE(spell(selection), "-rng");
    }

    void a_saved_placeholder_cannot_be_ticked()
    {
        Checkpoint checkpoint = checkpoint_of({"a.x", "a.y", "b"});
        checkpoint.leaves[0].kind = LeafKind::Placeholder;
        const Outline outline(checkpoint);
        const Selection selection = click(outline, Selection(outline), "a.x");
        QCOMPARE(spell(selection), "");
        QCOMPARE(row_status(Survey(outline), selection, 2), "Saved Placeholder");
        QCOMPARE(selection.tick(1), Tick::Mixed);
        QCOMPARE(click(outline, selection, "a").tick(1), Tick::Placeholder);
    }

    void marks_give_back_any_selection()
    {
        for (unsigned seed = 0; seed < 1500; ++seed) {
            std::mt19937 random(seed);
            const Checkpoint checkpoint = awkward_checkpoint(random);
            const Outline outline(checkpoint);
            std::vector<bool> skipped;
            while (skipped.size() < checkpoint.leaves.size()) {
                skipped.push_back(random() % 4 <= seed % 3);
            }
            const Selection selection(outline, skipped);
            QVERIFY2(marked_leaves(checkpoint, selection.marks()) == skipped, spell(selection).c_str());
        }
    }

    void weights_only_knows_the_usual_trees()
    {
        for (const char* path :
             {"optimizer/state/0/exp_avg", "optimizer_state_dict/param_groups/0/lr", "optimizer_states/0/state/1/step",
              "lr_schedulers/0/last_epoch", "opt_state/0/mu/Dense_0/kernel", "1/0/nu/Dense_0/bias", "app/optim/state/w",
              "model/kernel/.OPTIMIZER_SLOT/optimizer/m/.ATTRIBUTES/VARIABLE_VALUE", "global_step", "state/step",
              "rng_state", "scaler/scale"}) {
            QVERIFY2(is_training_state({.path = path}), path);
        }
        for (const char* path : {"model.layers.0.mlp.weight", "params/Dense_0/kernel", "state_dict/encoder.mu.weight",
                                 "mu.weight", "0.mu.bias", "model/opt.decoder.weight", "model.scaler.weight",
                                 "batch_stats/bn/mean", "bn.num_batches_tracked", "_CHECKPOINTABLE_OBJECT_GRAPH"}) {
            QVERIFY2(!is_training_state({.path = path}), path);
        }
        QVERIFY(!is_training_state({.path = "step.weight", .type = TensorType{DType::Float32, {8, 8}}}));
    }

    void details_are_printable_and_name_damage()
    {
        Checkpoint checkpoint = checkpoint_of({"a\x1b[2J"});
        checkpoint.leaves[0].damage = "the file ends early";
        checkpoint.metadata.emplace_back("key\n", true);
        const Outline outline(checkpoint);
        const auto sections = details_of(Survey(outline), Selection(outline), 1);
        QCOMPARE(sections.front().title.find('\x1b'), std::string::npos);
        QCOMPARE(sections.front().facts.at(1).second, "the file ends early");
        QCOMPARE(sections.back().title, "File metadata");
        QCOMPARE(sections.back().facts.at(0).first.find('\n'), std::string::npos);
    }

    void progress_gives_rate_and_time_left()
    {
        QCOMPARE(describe(Progress{Phase::Copying, 200, 1000}, 2), "100 B/s · 8 s left");
        QCOMPARE(describe(Progress{Phase::Verifying, 200, 1000}, 2), "reading 100 B/s · 8 s left");
        QCOMPARE(describe(Progress{Phase::Syncing, 1000, 1000}, 2), "syncing…");
    }
};

SHARDSCOPE_SUITE(OutlineTest)

} // namespace
} // namespace shardscope

#include "outline_test.moc"
