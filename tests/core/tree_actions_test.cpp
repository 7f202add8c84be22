#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/model/text.hpp"
#include "core/plan/resolve/marks.hpp"
#include "core/run/job.hpp"
#include "core/session/job_order.hpp"
#include "core/session/node_actions.hpp"
#include "core/session/rule_list.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <random>
#include <set>

namespace shardscope::test {
namespace {

/// `head`, and in each of four layers `mlp.b` of float32[2], and `mlp.w` and `norm` of float32[2, 2].
OpenCheckpointPtr four_layers(int layer_with_nan = -1)
{
    static constexpr std::array<float, 4> sound{1, 2, 3, 4};
    static constexpr std::array<float, 4> blown{1, 2, std::numeric_limits<float>::quiet_NaN(), 4};
    CheckpointBuilder builder;
    builder.tensor("head", {DType::Float32, {2, 2}}, std::as_bytes(std::span(sound)));
    for (int layer = 0; layer < 4; ++layer) {
        const std::string start = "layers." + std::to_string(layer);
        builder.tensor(start + ".mlp.b", {DType::Float32, {2}}, std::as_bytes(std::span(sound).first(2)));
        builder.tensor(start + ".mlp.w", {DType::Float32, {2, 2}}, std::as_bytes(std::span(sound)));
        builder.tensor(start + ".norm", {DType::Float32, {2, 2}},
                       std::as_bytes(std::span(layer == layer_with_nan ? blown : sound)));
    }
    return std::make_shared<const OpenCheckpoint>(builder.build());
}

std::string layer_rows(const FoldedRows& rows, const Outline& outline)
{
    std::vector<std::string> names;
    for (const NodeId row : rows.shown().children(outline.find("layers").value())) {
        names.push_back(rows.name(outline, row));
    }
    return join(names, " | ");
}

/// `entry` is the submenus and the label, joined by " > ".
void choose_in_menu(Session& session, std::string_view path, std::string_view entry, std::string_view name = {})
{
    const std::vector<NodeId> nodes{session.outline().find(path).value()};
    for (const NodeAction& action : node_actions(session.now(), nodes)) {
        if (join(action.menus, " > ") + (action.menus.empty() ? "" : " > ") + action.label == entry) {
            session.change([&](const Snapshot& state) { return after_action(state, nodes, action, name); });
            return;
        }
    }
    QFAIL(std::string(entry).c_str());
}

std::string phrases_in(const Session& session)
{
    std::vector<std::string> phrases;
    for (const auto& [name, value] : options_of(session.now().recipe())) {
        phrases.push_back(rule_phrase(name, value));
    }
    return join(phrases, "; ");
}

class TreeActionsTest : public QObject {
    Q_OBJECT

private slots:
    void a_layer_with_nan_does_not_hide_in_a_fold()
    {
        const OpenCheckpointPtr opened = four_layers(1);
        const Outline& outline = opened->outline;
        QCOMPARE(layer_rows(opened->folded, outline), "layers 0–3");
        const Survey survey = Survey(outline).scanned(*opened->source);
        const FoldedRows rows(opened->rows, survey, Selection(outline));
        QCOMPARE(layer_rows(rows, outline), "layers 0, 2–3 | 1");
        const NodeId norm = outline.find("layers.0.norm").value();
        QCOMPARE(rows.statistics(survey, norm).count(), 3U * 4);
        QCOMPARE(rows.nodes_of(std::vector{norm}),
                 (std::vector{norm, outline.find("layers.2.norm").value(), outline.find("layers.3.norm").value()}));
    }

    void starred_marks_are_exact()
    {
        Checkpoint checkpoint;
        for (const char* layer : {"l.0", "l.1", "l.2", "l.10"}) {
            for (const char* part : {".w1", ".w2", ".x.w1", "%2Fy", ".e.0.w", ".e.1.w", ".e.2.w", ".e.2.b"}) {
                checkpoint.leaves.push_back({.path = std::string(layer) + part});
            }
        }
        const Outline outline(checkpoint);
        std::size_t starred = 0;
        for (unsigned seed = 0; seed < 768; ++seed) {
            std::mt19937 random(seed);
            std::vector<bool> skipped;
            skipped.reserve(checkpoint.leaves.size());
            for (unsigned leaf = 0; leaf < checkpoint.leaves.size(); ++leaf) {
                skipped.push_back((((seed >> (leaf % 8)) & 1U) != 0) != (seed >= 256 && random() % 16 == 0));
            }
            const std::vector<Mark> marks = Selection(outline, skipped).marks();
            QVERIFY(marked_leaves(checkpoint, marks) == skipped);
            starred += std::ranges::count(marks, "l.*.w2", &Mark::pattern);
        }
        QVERIFY(starred > 0);
    }

    void a_kind_of_dtype_is_a_filter()
    {
        Checkpoint checkpoint;
        for (const DType dtype : {DType::Float32, DType::BFloat16, DType::Float8E5M2, DType::Int8, DType::UInt8}) {
            checkpoint.leaves.push_back(
                {.path = std::to_string(checkpoint.leaves.size()), .type = TensorType{dtype, {1}}});
        }
        const Outline outline(checkpoint);
        for (const auto& [word, count] : {std::pair("float", 3U), {"int", 2U}, {"int8", 1U}, {"16", 0U}}) {
            QCOMPARE(OutlineRows(outline, word).shown_leaves(), count);
        }
    }

    void clicks_make_a_sound_plan()
    {
        Session session(four_layers(), Face::Window);
        choose_in_menu(session, "layers.1.norm", "Untick in every layer");
        choose_in_menu(session, "layers.1.mlp", "In every layer > Cut by columns > Over 2 ranks");
        choose_in_menu(session, "head", "Replicate");
        choose_in_menu(session, "layers", "Cast to > float16");
        choose_in_menu(session, "layers", "Cast to > bfloat16");
        choose_in_menu(session, "layers.1.mlp", "In every layer > Rename…", "ffn");
        choose_in_menu(session, "layers.2.mlp.w", "Rename…", "kernel");
        QCOMPARE(
            phrases_in(session),
            "Cut for 2 ranks; Make layers.*.norm a Placeholder; Cut layers.*.mlp.w by columns over ranks; "
            "Replicate head; Rename layers.*.mlp to ffn; Rename layers.2.ffn.w to kernel; Cast layers to bfloat16");
        const PlanPreviewPtr preview = session.now().preview({});
        QVERIFY(preview->check().passed());
        const std::vector<Leaf>& leaves = preview->plan().target.leaves;
        const auto kernel = std::ranges::find(leaves, "layers.2.ffn.kernel", &Leaf::path);
        QVERIFY(kernel != leaves.end() && kernel->type->dtype == DType::BFloat16);
        QCOMPARE(shards_of(*kernel->layout, preview->plan().target.mesh, {2, 2}).at(1).box, (Box{{0, 1}, {2, 1}}));
    }

    void what_rules_skip_is_known_to_the_tree()
    {
        Session session(four_layers(), Face::Window);
        session.set_settings(with_reshard_fields({}, {.rules = "root layers\ndrop ^0\nskip layers.1.mlp"}));
        choose_in_menu(session, "layers.2.norm", "Untick in every layer");
        const Outline& outline = session.outline();
        const RuleSkips skips(outline, *session.now().selection, *session.now().preview({}));
        QCOMPARE(skips.status(outline.find("head").value()), "Skipped");
        QCOMPARE(skips.status(outline.find("layers.1.mlp").value()), "Skipped");
        QCOMPARE(skips.status(outline.find("layers").value()), "4 skipped");
        QCOMPARE(skips.status(outline.find("layers.2").value()), "");
    }

    void every_option_has_a_phrase()
    {
        std::set<std::string> phrases{""};
        for (const RecipeOption& option : recipe_options()) {
            QVERIFY2(phrases.insert(rule_phrase(option.name, "a=b")).second, std::string(option.name).c_str());
        }
    }

    void listed_rules_move_only_where_order_matters()
    {
        const std::string text = "root m\n\n--cast 'a=float16'\ndtype float32\nplaec x=1";
        const std::vector<ListedRule> rules = list_rules(text);
        QCOMPARE(rules.size(), 4U);
        QVERIFY(!rules[1].can_rise && rules[1].can_sink && rules[2].can_rise && !rules[2].can_sink);
        QVERIFY(rules[2].is_sound && !rules[3].is_sound);
        QCOMPARE(with_rule_moved("a\nb", 0, true), "a\nb");
        QCOMPARE(with_rule_edited("root m\nplaec x=1", 1, "", "place x=1"), "root m\nplace x=1");
    }

    void damage_that_reading_found_stops_the_job()
    {
        const Scratch scratch;
        const std::string_view data = "bytes to be found in the file";
        save_checkpoint(CheckpointBuilder()
                            .tensor("w", {DType::UInt8, {std::ssize(data)}}, std::as_bytes(std::span(data)))
                            .value("step", true)
                            .build(),
                        scratch / "saved");
        const auto file = file_starting_with(scratch / "saved", "rank-");
        flip_bit(file, read_file(file).find(data));
        Session session(open_checkpoint_or_plan(scratch / "saved"), Face::Page);
        const JobForm form{.destination = scratch / "out"};
        QVERIFY(order_job(session.now(), form).can_start());

        session.deepen_survey([&](const Survey& known) { return known.verified(*session.opened().source); });
        const JobOrder stopped = order_job(session.now(), form);
        QCOMPARE(stopped.preview->check().problems.size(), 1U);
        QCOMPARE(stopped.preview->check().problems.front().kind, Problem::Kind::Damage);
        VERIFY_ERROR(static_cast<void>(stopped.work()), ErrorKind::Conflict, "checksum");
        session.select([](const Snapshot& state) { return state.survey->without_damaged(*state.selection); });
        QVERIFY(order_job(session.now(), form).can_start());
    }
};

SHARDSCOPE_SUITE(TreeActionsTest)

} // namespace
} // namespace shardscope::test

#include "tree_actions_test.moc"
