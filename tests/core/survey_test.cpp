#include "core/formats/memory_source.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/columns.hpp"
#include "core/view/tree/details.hpp"
#include "core/view/tree/row_text.hpp"
#include "core/view/tree/survey_text.hpp"
#include "tests/support/suite.hpp"

#include <cmath>
#include <random>

namespace shardscope {
namespace {

constexpr float nan = std::numeric_limits<float>::quiet_NaN();
constexpr float float_infinity = std::numeric_limits<float>::infinity();

/// Three tensors of 4 numbers, each cut in two, and a value.
SourcePtr blown_up()
{
    static constexpr std::array<std::array<float, 4>, 3> numbers{
        {{1, 2, 3, 4}, {0, 0, -100, 2}, {9, 9, nan, float_infinity}}};
    CheckpointBuilder builder(Mesh::parse("2"));
    for (std::size_t i = 0; i < numbers.size(); ++i) {
        builder.tensor(std::array{"m.a", "m.b", "z"}.at(i), {DType::Float32, {4}},
                       std::as_bytes(std::span(numbers.at(i))), layout_over({{"ranks"}}));
    }
    return builder.value("step", true).build();
}

NodeId node_at(const Outline& outline, std::string_view path)
{
    return outline.find(path).value_or(outline.size());
}

std::string sorted(const Survey& survey, RowOrder order)
{
    OutlineRows rows(survey.outline());
    sort_rows(rows, survey.outline(), survey, order);
    std::vector<std::string> names;
    for (const NodeId folder : {root_node, node_at(survey.outline(), "m")}) {
        for (const NodeId node : rows.children(folder)) {
            names.push_back(survey.outline()[node].name + std::to_string(rows.row(node)));
        }
    }
    return join(names, " ");
}

std::string listed(const std::vector<Portion>& portions)
{
    std::string text;
    for (const Portion& portion : portions) {
        text +=
            portion.name + "=" + std::to_string(portion.size_bytes) + "/" + std::to_string(portion.parameters) + " ";
    }
    return text;
}

class SurveyTest : public QObject {
    Q_OBJECT

private slots:
    void folders_merge_and_faults_name_their_rank()
    {
        const SourcePtr source = blown_up();
        const Outline outline(source->checkpoint());
        const Survey survey = Survey(outline).scanned(*source);
        const Statistics& folder = survey.statistics(node_at(outline, "m"));
        QCOMPARE(folder.mean(), -11.0);
        QCOMPARE(folder.norm(), std::sqrt(10034.0));
        QCOMPARE(statistic_text(folder, Column::Zeros), "2");
        QCOMPARE(statistic_text(survey.statistics(node_at(outline, "step")), Column::Zeros), "");
        QCOMPARE(row_status(survey, Selection(outline), node_at(outline, "z")), "NaN, Infinity");
        QCOMPARE(scan_summary(survey), "Scanned 3 tensors: 1 has NaN or infinity.");
        QCOMPARE(alarms_of(survey, 9).at(0).sentence, "'z' has 1 NaN, 1 infinity on rank 1");
        QCOMPARE(alarms_of(survey, 0).at(0).sentence, "… and 1 more finding");
        QCOMPARE(survey.shards(node_at(outline, "m.b")).front().shard.rank, 1);
        QCOMPARE(details_of(survey, Selection(outline), root_node).at(1).facts.at(2).second, "100 in 'm.b', on rank 1");
    }

    void sorts_by_value_with_empty_cells_last()
    {
        const SourcePtr source = blown_up();
        const Outline outline(source->checkpoint());
        const Survey survey = Survey(outline).scanned(*source);
        const RowOrder once = RowOrder{}.after_click(Column::Norm);
        const RowOrder twice = once.after_click(Column::Norm);
        QCOMPARE(sorted(survey, once), "m0 z1 step2 b0 a1");
        QCOMPARE(sorted(survey, twice), "z0 m1 step2 a0 b1");
        QCOMPARE(sorted(survey, twice.after_click(Column::Norm)), "m0 step1 z2 a0 b1");
        QCOMPARE(sorted(survey, {Column::Name, true}), "z0 step1 m2 b0 a1");
        QCOMPARE(sorted(survey, {Column::Type}), "step0 z1 m2 a0 b1");
        QCOMPARE(sorted(survey, {Column::Size}), "z0 m1 step2 a0 b1");
    }

    void a_final_dollar_anchors_a_filter()
    {
        const Checkpoint checkpoint{.leaves = {{.path = "h.1.b"}, {.path = "h.1.bias"}, {.path = "b.b"}}};
        const Outline outline(checkpoint);
        QCOMPARE(OutlineRows(outline, ".b$").shown_leaves(), 2U);
        QCOMPARE(OutlineRows(outline, "h*b$").shown_leaves(), 1U);
        QCOMPARE(OutlineRows(outline, "b*b$").shown_leaves(), 1U);
    }

    void damage_on_one_rank_skips_the_path_on_all()
    {
        const Checkpoint checkpoint{.mesh = Mesh::parse("2"),
                                    .leaves = {{.path = "rng", .rank = 0},
                                               {.path = "rng", .rank = 1, .damage = "lost"},
                                               {.path = "v"},
                                               {.path = "w"}}};
        const Outline outline(checkpoint);
        const Selection before(outline, {false, false, false, true});
        QCOMPARE(Survey(outline).without_damaged(before).skipped(), (std::vector{true, true, false, true}));
    }

    void bytes_and_parameters_by_child_dtype_and_rank()
    {
        const TensorType half{DType::Float16, {3}};
        const Checkpoint checkpoint{
            .format = "x",
            .mesh = Mesh::parse("2"),
            .leaves = {
                {.path = "model/w", .type = half},
                {.path = "model/tied", .type = half, .tied_to = "model/w"},
                {.path = "optimizer/m", .type = TensorType{DType::Float32, {5}}, .layout = layout_over({{"ranks"}})}}};
        const Outline outline(checkpoint);
        QVERIFY(headline(outline).ends_with("3 parameters + 8 other elements · 32 B"));
        QCOMPARE(listed(breakdown(outline, root_node, Grouping::ByChild)), "optimizer/m=20/0 model=12/3 ");
        QCOMPARE(listed(breakdown(outline, root_node, Grouping::ByDType)), "float32=20/0 float16=12/3 ");
        const auto by_rank = breakdown(outline, root_node, Grouping::ByRank);
        QCOMPARE(listed(by_rank), "rank 0=24/3 rank 1=20/3 ");
        QCOMPARE(listed(largest_portions(by_rank, 1)), "2 others=44/6 ");
    }

    void tiles_fill_the_room_in_proportion()
    {
        for (unsigned seed = 0; seed < 50; ++seed) {
            std::mt19937 random(seed);
            std::vector<Portion> portions(1 + (random() % 30));
            double total = 0;
            for (Portion& portion : portions) {
                portion.size_bytes = std::uint64_t{1} << (random() % 34);
                total += static_cast<double>(portion.size_bytes);
            }
            std::ranges::sort(portions, std::greater<>(), &Portion::size_bytes);
            const std::vector<Tile> tiles = treemap(portions, 500, 200);
            constexpr double slack = 1e-6;
            for (std::size_t i = 0; i < tiles.size(); ++i) {
                const Tile& a = tiles[i];
                QVERIFY(std::abs((a.width * a.height) - (1e5 * static_cast<double>(portions[i].size_bytes) / total)) <
                        slack);
                QVERIFY(a.x >= 0 && a.y >= 0 && a.x + a.width < 500 + slack && a.y + a.height < 200 + slack);
                for (const Tile& b : std::span(tiles).first(i)) {
                    QVERIFY(b.x + b.width < a.x + slack || b.y + b.height < a.y + slack);
                }
            }
        }
        QCOMPARE(treemap(std::vector<Portion>(4, {.size_bytes = 1}), 2, 2).back().width, 1.0);
    }
};

SHARDSCOPE_SUITE(SurveyTest)

} // namespace
} // namespace shardscope

#include "survey_test.moc"
