#include "core/plan/planner.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/session/reshard_fields.hpp"
#include "core/view/plan/map_projection.hpp"
#include "core/view/plan/traffic.hpp"
#include "tests/support/suite.hpp"

#include <array>
#include <random>
#include <set>

namespace shardscope::test {
namespace {

/// One uint8 tensor `w`, so that bytes are elements, and its plan.
struct Case {
    Case(const Shape& shape, const char* saved_mesh, LayoutPtr layout, const ReshardFields& fields)
        : source{.mesh = Mesh::parse(saved_mesh),
                 .leaves = {{.path = "w", .type = TensorType{DType::UInt8, shape}, .layout = std::move(layout)}}},
          plan(make_plan(source, with_reshard_fields({}, fields)))
    {
    }

    [[nodiscard]] Traffic traffic() const { return traffic_of(plan, std::array{&source}); }
    [[nodiscard]] TensorMaps maps() const { return tensor_maps(plan, 0, std::array{&source}); }
    [[nodiscard]] ShardReading reading(std::size_t cell) const
    {
        return reading_of(plan, maps(), cell, std::array{&source});
    }

    Checkpoint source;
    Plan plan;
};

/// 12 rows: three on each of four ranks, and then four on each of three.
Case four_to_three()
{
    return {{12}, "4", layout_over({{"ranks"}}), {.mesh = "3"}};
}

/// By the definition, element by element of a matrix.
Traffic counted(const Case& each)
{
    const auto saved = shards_of(each.source.leaves[0], each.source.mesh);
    Traffic traffic{.saved = RankBins(each.source.mesh.ranks()), .wanted = RankBins(each.plan.target.mesh.ranks())};
    traffic.bytes.resize(static_cast<std::size_t>(traffic.saved.count()) * traffic.wanted.count());
    for (const auto& [rank, box] : shards_of(each.plan.target.leaves[0], each.plan.target.mesh)) {
        std::set<Box> read;
        for (std::int64_t i = 0; i < box.element_count(); ++i) {
            const Box element{{box.offset[0] + (i / box.shape[1]), box.offset[1] + (i % box.shape[1])}, {1, 1}};
            std::set<int> holders;
            for (const Shard& shard : saved) {
                if (overlaps(shard.box, element)) {
                    holders.insert(shard.rank);
                    read.insert(shard.box);
                }
            }
            const int from = holders.contains(rank) ? rank : *holders.begin();
            ++traffic.bytes[(traffic.saved.bin_of(from) * traffic.wanted.count()) + traffic.wanted.bin_of(rank)];
            ++(from == rank ? traffic.staying_bytes : traffic.moving_bytes);
        }
        traffic.widest_fan_in = std::max(traffic.widest_fan_in, read.size());
    }
    return traffic;
}

class PlanViewTest : public QObject {
    Q_OBJECT

private slots:
    void a_shard_says_what_it_reads()
    {
        const ShardReading reading = four_to_three().reading(1);
        QCOMPARE(reading.saved_boxes, (std::vector<Box>{{{4}, {2}}, {{6}, {2}}}));
        QCOMPARE(reading.sentence,
                 "New rank 1 holds [4:8] (4 B), read as 2 pieces from saved ranks 1–2: [4:6] from 1, [6:8] from 2.");
    }

    void fused_parts_and_replicas_are_cells_with_all_their_ranks()
    {
        const Case fused({8}, "2", replicated_layout(), {.mesh = "dp=2,tp=2", .rules = "w=tp\nfused w=0:4,4"});
        const TensorMaps maps = fused.maps();
        QCOMPARE(maps.saved.caption, "whole on each of 2 ranks");
        QCOMPARE(maps.wanted.caption, "4 shards of [2], 2 copies");
        QCOMPARE(maps.wanted.cells.at(2).box, (Box{{4}, {2}}));
        QCOMPARE(maps.wanted.cells.at(2).ranks, (std::vector{0, 2}));
    }

    void the_cut_dimensions_are_the_ones_drawn()
    {
        const TensorMaps maps =
            Case({5, 4, 3, 8}, "2", layout_over({{}, {"ranks"}}), {.mesh = "4", .rules = "w=-,-,-,ranks"}).maps();
        const MapProjection flat(maps.wanted, maps.saved);
        QCOMPARE(flat.legend(), "dim 1 ↓  dim 3 →");
        QCOMPARE(flat.rects_of(maps.saved.cells[1].box), (std::vector<MapRect>{{0, 0.5, 1, 0.5}}));
        QCOMPARE(flat.rects_of(maps.wanted.cells[3].box), (std::vector<MapRect>{{0.75, 0, 0.25, 1}}));
    }

    void a_third_cut_dimension_makes_panels()
    {
        const TensorMaps maps =
            Case({4, 4, 4}, "1", replicated_layout(), {.mesh = "a=2,b=2,c=2", .rules = "w=a,b,c"}).maps();
        const MapProjection flat(maps.wanted, maps.saved);
        std::set<std::pair<double, double>> corners;
        for (const MapCell& cell : maps.wanted.cells) {
            corners.emplace(flat.rects_of(cell.box).at(0).x, flat.rects_of(cell.box).at(0).y);
        }
        QCOMPARE(corners.size(), 8U);
        QCOMPARE(flat.rects_of(maps.saved.cells[0].box).size(), 2U);
    }

    void traffic_of_four_ranks_to_three()
    {
        const Traffic traffic = four_to_three().traffic();
        QCOMPARE(traffic.bytes, (std::vector<std::uint64_t>{3, 0, 0, 1, 2, 0, 0, 2, 1, 0, 0, 3}));
        QCOMPARE(describe(traffic), "6 B stays on its rank and 6 B moves; a new shard reads at most 2 saved shards");
        QCOMPARE(describe(traffic, 2, 1), "Saved rank 2 → new rank 1: 2 B");
    }

    void rows_to_columns_over_4096_ranks()
    {
        const Traffic traffic =
            Case({4096, 4096}, "4096", layout_over({{"ranks"}}), {.mesh = "4096", .rules = "w=-,ranks"}).traffic();
        QCOMPARE(traffic.bytes, std::vector<std::uint64_t>(1024, 16384)); // 32 × 32 bins of 128 × 128 ranks
        QCOMPARE(traffic.staying_bytes, 4096U);
        QCOMPARE(traffic.widest_fan_in, 4096U);
        QCOMPARE(describe(traffic, 1, 31), "Saved ranks 128–255 → new ranks 3968–4095: 16 KiB");
    }

    void traffic_agrees_with_counting_each_element()
    {
        const std::vector<std::vector<std::vector<std::string>>> saved{
            {}, {{"a"}}, {{"b"}, {"a"}}, {{"b", "a"}}, {{}, {"b"}}};
        const std::array rules{"w=-", "w=b", "w=a,b", "w=-,b+a", "w=a\nfused w=0:3,8"};
        std::mt19937 random(4); // NOLINT(*-random-generator-seed, cert-msc*)
        const auto mesh = [&] {
            return "a=" + std::to_string(1 + (random() % 9)) + ",b=" + std::to_string(1 + (random() % 9));
        };
        for (std::size_t i = 0; i < 100; ++i) {
            const Case each({11, 7}, mesh().c_str(), layout_over(saved[i % 5]),
                            {.mesh = mesh(), .rules = rules.at(i / 5 % 5)});
            const Traffic expected = counted(each);
            QCOMPARE(each.traffic().bytes, expected.bytes);
            QCOMPARE(describe(each.traffic()), describe(expected));
        }
    }

    void fan_in_of_shards_that_are_no_grid()
    {
        const Layout bricks{.listed = {{0, {{0, 0}, {2, 4}}}, {1, {{2, 0}, {2, 1}}}, {2, {{2, 1}, {2, 3}}}}};
        const Case each({4, 4}, "3", std::make_shared<const Layout>(bricks), {.mesh = "2", .rules = "w=-,ranks"});
        QCOMPARE(each.traffic().widest_fan_in, 3U);
        QCOMPARE(each.traffic().bytes, (std::vector<std::uint64_t>{4, 4, 2, 0, 2, 4}));
    }

    void a_rearranged_piece_is_spread_by_bytes()
    {
        Case each({4, 4}, "2", layout_over({{"ranks"}}), {.mesh = "2"});
        each.plan.entries[0].pieces[0].axes = {1, 0};
        QCOMPARE(each.traffic().bytes, (std::vector<std::uint64_t>{4, 4, 4, 4}));
        QCOMPARE(describe(each.traffic()), "About 8 B stays on its rank and 8 B moves");
    }

    void unsound_pieces_fill_nothing()
    {
        const Box whole{{0}, {12}};
        for (const Piece& piece : {Piece{{7, 0}, whole, whole}, Piece{{0, 7}, whole, whole},
                                   Piece{{}, {{1}, {12}}, whole}, Piece{{}, whole, {{0, 0}, {12, 1}}}}) {
            Case each = four_to_three();
            each.plan.entries[0].pieces = {piece};
            QCOMPARE(each.traffic().bytes, std::vector<std::uint64_t>(12));
            QVERIFY(each.reading(0).sentence.ends_with("no saved shard. Nothing fills 4 elements of it."));
        }
    }

    void an_invalid_layout_is_not_drawn()
    {
        Case each = four_to_three();
        each.plan.target.leaves[0].layout = layout_over({{"nowhere"}});
        each.plan.entries[0].origin = LeafRef{3, 9};
        QCOMPARE(each.maps().wanted.caption, "its layout is invalid");
        QCOMPARE(each.traffic().moving_bytes, 0U);
    }

    void bars_span_the_loads_of_their_ranks()
    {
        std::vector<std::uint64_t> loads(33, 5);
        loads[1] = 9;
        const auto bars = load_bars(loads);
        QCOMPARE(bars.size(), 17U);
        QCOMPARE(bars.front().sentence, "New ranks 0–1 load 5 B to 9 B each");
        QCOMPARE(bars.back().sentence, "New rank 32 loads 5 B");
    }

    void fields_take_every_kind_of_rule_and_give_it_back()
    {
        const Recipe recipe = with_reshard_fields(
            {}, {"dp=2,tp=2", "fsdp", "exact",
                 "--shard='a=tp'\n\n b=-,dp\nfused a=0:2,2\nplace c=1\nper-rank r=keep\npreset llama-tp"});
        QCOMPARE(reshard_fields(recipe).rules,
                 "preset llama-tp\nshard a=tp\nshard b=-,dp\nfused a=0:2,2\nplace c=1\nper-rank r=keep");
        QVERIFY(with_reshard_fields({}, reshard_fields(recipe)) == recipe);
        QVERIFY(with_saved_layout(recipe) == Recipe{});
        VERIFY_ERROR(with_reshard_fields({}, {.rules = "shrad a=tp"}), ErrorKind::Usage, "shard");
        VERIFY_ERROR(with_reshard_fields({}, {.rules = "skip a"}), ErrorKind::Usage, "untick");
    }

    void the_saved_layout_keeps_fused_rules_that_join_ranks()
    {
        Recipe recipe = with_reshard_fields({}, {.mesh = "2", .rules = "fused a=0:2,2"});
        apply_option(recipe, "merge", "a=0");
        QCOMPARE(with_saved_layout(recipe).fused_rules.size(), 1U);
    }
};

SHARDSCOPE_SUITE(PlanViewTest)

} // namespace
} // namespace shardscope::test

#include "plan_view_test.moc"
